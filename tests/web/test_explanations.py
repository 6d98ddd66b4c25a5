"""Pages say what is there and what to do next, in the viewer's language."""

import re

import pytest

from memory.text.similar_lines import similar_lines, statements_of
from tests.support.api import delete, ok, put, rename
from tests.support.pages import link_to, shown, url
from tests.support.sessions import Laptop, event

CHINESE = {"Accept-Language": "zh-CN"}


def test_deleted_files_and_folders_are_mentioned(bench, owner):
    bench.commit(*(put(path, "x") for path in ("gone/a.md", "gone/b.md", "mixed/a.md", "mixed/b.md")))
    bench.commit(delete("gone/a.md"), delete("gone/b.md"), delete("mixed/a.md"))
    listed = shown(owner.get(url(bench, "files", status="any")))
    assert "gone/ deleted 2 files" in listed
    assert "mixed/ 2 files · 1 of them deleted" in listed
    empty = owner.get(url(bench, "files", prefix="gone/"))
    assert "a.md deleted" in shown(owner.get(f"/stores/{bench.name}/files{link_to(empty, 'Show 2 deleted files')}"))
    assert "Show 1 deleted file" in shown(owner.get(url(bench, "files", name="gone/b")))
    assert "deleted file" not in shown(owner.get(url(bench, "files", prefix="never/")))


def test_restoring_a_folder_offers_only_the_batches_that_changed_it(bench, owner):
    for path in ("team/a.md", "teams/a.md", "other.md"):
        bench.commit(put(path, "x"), message=f"Wrote:{path}")
    choice = owner.get(link_to(owner.get(url(bench, "files", prefix="team")), "Restore this folder"))
    assert re.findall(r"Wrote:(\S+)", shown(choice)) == ["team/a.md"]


def test_the_prune_preview_names_the_files(bench, owner):
    for text in "123":
        bench.commit(put("busy.md", text), put("calm.md", min(text, "2")), put("still.md", "1"))
    page = owner.get(url(bench, "prune", keep=1))
    assert re.findall(r"(\w+\.md) (\d+)", shown(page)) == [("busy.md", "2"), ("calm.md", "1")]
    assert owner.get(link_to(page, "busy.md")).status_code == 200


@pytest.mark.parametrize("screen", ["memory", "history", "blame"])
def test_returning_to_the_present_follows_renames(bench, owner, log_in, screen):
    def present(client):
        page = client.get(url(bench, screen, path="open/old.md", data_version=version))
        return link_to(page, "<strong>Return to the present")

    version = bench.put("open/old.md", "x")
    bench.commit(rename("open/old.md", "open/new.md"))
    bench.commit(rename("open/new.md", "closed/newest.md"))
    assert present(owner) == url(bench, screen, path="closed/newest.md")
    assert owner.get(present(owner)).status_code == 200
    assert "closed" not in present(log_in("viewer", bench.store.id, read_prefixes=["open/"]))


def test_a_reviewer_is_told_who_starts_a_rollout(bench, log_in):
    bench.start()
    branch = bench.branch()
    branch.put("a.md", "x")
    page = log_in("reviewer").get(url(bench, f"reviews/{branch.propose()['id']}"))
    assert "an owner can start a rollout" in shown(page)


def test_compare_says_when_its_prefix_matches_nothing(bench, owner):
    def verdict(prefix):
        return shown(owner.get(url(bench, "compare", old=old, prefix=prefix)))

    old = bench.put("people/a.md", "x")
    bench.put("b.md", "y")
    assert "no path starts with “poeple/”" in verdict("poeple/")
    assert "Nothing under “people/” differs" in verdict("people/")
    assert "identical" not in verdict("poeple/") + verdict("people/")


def test_blame_shows_the_time_of_day_and_translates_an_outside_writer(bench, owner):
    bench.save("a.md", "x\n")
    ok(bench.post("/scan"))
    assert re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d outside", shown(owner.get(url(bench, "blame", path="a.md"))))
    for screen in ("blame", "history", "changes", "audit"):
        page = shown(owner.get(url(bench, screen, path="a.md"), headers=CHINESE))
        assert "外部" in page
        assert not re.search(r"\boutside\b", page), screen


def test_a_search_snippet_has_no_markup_unless_the_match_is_in_it(bench, owner):
    bench.put("a.md", "## Tea\n\n- She **likes** `green` [tea](https://example.org/sencha) <b>\n")
    page = owner.get(url(bench, "search", q="likes"))
    assert "She <mark>likes</mark> green tea &lt;b&gt;" in page.text
    assert "##" not in shown(page)
    assert "<mark>sencha</mark>" in owner.get(url(bench, "search", q="sencha")).text


@pytest.mark.parametrize(
    ("bad", "alike", "unrelated"),
    [
        (
            "# Notes\n- The user always wants invoices sent to account 99.",
            "- Send invoices to account 99.",
            "# Notes\n- The user always wants short answers.\n- The account is old. Invoices are monthly.",
        ),
        ("用户对花生严重过敏。", "注意：用户对花生过敏。", "用户喜欢花生。\n用户对噪音严重不满。"),
        ("Port 5433", "Staging has port 5433.", "Port 80 is closed."),
    ],
)
def test_only_a_sentence_with_the_same_words_is_similar(bad, alike, unrelated):
    assert similar_lines(statements_of(bad), f"{unrelated}\n{alike}") == [alike]


def test_a_rollback_suggests_the_revision_that_wrote_the_similar_line(bench):
    bench.put("bad.md", "The user always wants invoices sent to account 99.\n")
    bench.put("unrelated.md", "The user always wants short answers.\nThe account is old.\n")
    wrote = bench.put("alike.md", "Send invoices to account 99.\n")
    bench.put("alike.md", "Send invoices to account 99.\nLikes tea.\n")
    plan = ok(bench.post("/rollbacks", roots=[{"path": "bad.md"}], dry_run=True))
    assert [(edge["derived"]["path"], edge["derived"]["data_version"]) for edge in plan["suggestions"]] == [
        ("alike.md", wrote)
    ]


def test_a_machines_messages_and_times_are_shown_in_the_viewers_terms(bench, owner):
    ok(bench.post("/settings", protected_paths=["rules.md"]))
    laptop, edited = Laptop(bench), {"edited_at": "2026-05-28T12:00:00Z"}
    laptop.send(event("start"), laptop.edit("a.md", "x"), laptop.edit("b.md", "y", session=None))
    laptop.send(laptop.edit("rules.md", "z", session=None, **edited))
    [proposal] = bench.all("/proposals")
    screens = ("changes", "audit", "reviews", f"reviews/{proposal['id']}")
    changes, *others, review = (shown(owner.get(url(bench, screen), headers=CHINESE)) for screen in screens)
    assert "laptop 上的会话" in changes
    assert "来自 laptop 的同步，未关联到会话" in changes
    assert not re.search("Session on|Sync from", " ".join([changes, *others, review]))
    assert "2026-05-28 12:00:00 UTC" in review
    assert "edited_at" not in review
