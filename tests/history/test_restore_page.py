from memory.text.versions import to_iso
from tests.support.api import delete, put, rename
from tests.support.pages import confirm, link_to, shown, url


def test_a_files_version_is_restored_as_text_unless_its_path_is_asked_for_too(bench, owner):
    bench.put("team.md", "early")
    bench.commit(rename("team.md", "org/team.md"))
    bench.commit(put("org/team.md", "late"), put("team.md", "newcomer"))
    address = link_to(owner.get(url(bench, "history", path="org/team.md")), "Restore…", -1)
    whole = address.partition("?")[0] + link_to(owner.get(address), "Text and paths")
    assert "It deletes 1 of them" in shown(owner.get(whole))
    confirm(owner, address)
    assert bench.texts() == {"org/team.md": "early", "team.md": "newcomer"}


def test_a_refused_restore_still_offers_the_text(bench, owner):
    early = bench.put("a.md", "a")
    bench.commit(rename("a.md", "d/b.md"))
    bench.put("a.md", "newcomer")
    page = shown(owner.get(url(bench, "restore", prefix="d/", to=early)), 409)
    assert "where another memory is" in page
    assert "Text only" in page


def test_an_undelete_brings_back_the_text_that_the_page_shows(bench, owner):
    bench.put("junk.md", "first\n")
    deleted = bench.commit(delete("junk.md"))
    bench.append("junk.md", "second\n")
    bench.scan()
    page = owner.get(url(bench, "memory", path="junk.md"))
    assert f'was deleted on <time datetime="{to_iso(deleted)}"' in page.text
    address = link_to(page, "Undelete…")
    assert "second" in shown(owner.get(address))
    confirm(owner, address)
    assert bench.read("junk.md") == "first\nsecond\n"


def test_a_diff_that_is_loaded_later_shows_the_text_to_undelete(bench, owner):
    paths = [f"{number:02}.md" for number in range(11)]
    bench.commit(*(put(path, f"text of {path}") for path in paths))
    bench.commit(*map(delete, paths))
    address = link_to(owner.get(url(bench, "restore", undelete=1)), "Show the diff")
    assert "text of 10.md" in shown(owner.get(address))
