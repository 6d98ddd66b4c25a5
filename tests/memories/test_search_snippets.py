from django.core.management import call_command

from tests.support.api import ok
from tests.support.pages import shown, url

NOTE = "# Ada\n\nBorn in London.\n\n## Drinks\n\nShe **likes** [tea](https://example.org/sencha).\n"


def test_a_hit_has_the_headings_and_the_passage_of_its_version(bench):
    first = bench.put("a.md", NOTE)
    bench.put("a.md", NOTE.replace("# Ada", "# Lovelace"))
    [then] = ok(bench.get("/search", q="tea", data_version=first))["items"]
    assert (then["headings"], then["snippet"]) == (["Ada", "Drinks"], "Drinks\nShe likes tea.")
    assert then["passage"] == "## Drinks\n\nShe **likes** [tea](https://example.org/sencha)."
    assert ok(bench.get("/search", q="tea"))["items"][0]["headings"] == ["Lovelace", "Drinks"]


def test_the_console_shows_the_trail_once_and_marks_the_path(bench, owner):
    bench.put("tea.md", NOTE.replace("Ada", "<b>Ada</b>"))
    page = owner.get(url(bench, "search", q="tea"))
    assert "<mark>tea</mark>.md" in page.text
    assert ("&lt;b&gt;Ada&lt;/b&gt;" in page.text, shown(page).count("Drinks")) == (True, 1)


def test_the_command_prints_the_trail_above_the_passage(bench, capsys):
    bench.put("a.md", NOTE)
    call_command("search", "tea", "--mode=words", f"--store={bench.name}")
    assert capsys.readouterr().out.splitlines()[1:] == ["    Ada > Drinks", "    She likes tea."]


def test_a_hit_shows_the_passage_that_has_the_quoted_phrase(bench):
    bench.put("a.md", "# One\nTea, tea: green, green.\n# Two\nOn most long afternoons she drinks green tea at home.\n")
    trails = [bench.all("/search", q=query)[0]["headings"] for query in ("green tea", '"green tea"')]
    assert trails == [["One"], ["Two"]]
