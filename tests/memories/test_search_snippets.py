from django.core.management import call_command

from tests.support.api import ok, put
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


def test_a_hit_by_name_or_field_shows_the_start_of_the_body(bench):
    fields = '<!-- MEMORY_FIELDS\n{"city": "Oslo"}\n-->'
    bench.commit(
        put("marisol.md", f"{NOTE}\n{fields}"), put("empty.md", ""), put("b.md", fields.replace("Oslo", "Rome"))
    )
    hits = [bench.all("/search", q=query)[0] for query in ("marisol", "oslo", "empty", "rome")]
    assert [(hit["passage"], hit["snippet"]) for hit in hits] == [
        ("# Ada\n\nBorn in London.", "Ada\nBorn in London."),
        ("# Ada\n\nBorn in London.", "Ada\nBorn in London.\ncity: Oslo"),
        ("", ""),
        ("", "city: Rome"),
    ]


def test_words_in_a_path_count_for_the_order_of_stores(make_bench):
    one, two = make_bench(), make_bench()
    one.commit(put("a.md", "tea tea tea"), *(put(f"{number}.md", "other") for number in range(20)))
    two.put("marisol.md", "Likes **tea**.")
    stores = one.server.all("/search", q="marisol tea")
    assert [own["store"] for own in stores] == [two.name, one.name]
    assert [stores[0]["hits"][0][key] for key in ("snippet", "passage")] == ["Likes tea.", "Likes **tea**."]


def test_the_trial_search_of_a_proposal_shows_the_trail(bench, owner):
    branch = bench.as_role("agent").branch()
    branch.put("a.md", NOTE)
    page = owner.get(url(bench, f"reviews/{branch.propose()['id']}/search", q="tea"))
    assert "Ada › Drinks She likes tea." in shown(page)
