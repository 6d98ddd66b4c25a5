"""What sync tools and archives do to a directory: conflict copies, and old copies of deleted files."""

import shutil

import pytest

from tests.support.api import delete, ok, put
from tests.support.files import tree

MINE = "# Plans\n\nShip on Monday.\nAsk Ada about the budget.\n"
CONFLICT_COPY = "sync.sync-conflict-20310409.md"


@pytest.mark.parametrize(
    "theirs",
    [MINE.replace("Monday", "Tuesday"), MINE + "".join(f"New fact {number}.\n" for number in range(99))],
    ids=["reworded", "grown"],
)
@pytest.mark.parametrize("copy", [CONFLICT_COPY, "old/sync.md"])
def test_a_path_that_is_refilled_by_a_related_text_keeps_its_timeline(either_bench, theirs, copy):
    bench = either_bench
    bench.put("sync.md", MINE)
    (bench.root / "old").mkdir()
    (bench.root / "sync.md").rename(bench.root / copy)
    bench.save("sync.md", theirs)
    bench.scan()
    assert bench.past_texts("sync.md") == [MINE, theirs]
    assert bench.ops(copy) == ["create"]
    assert bench.live_texts_on_disk() == {"sync.md": theirs, copy: MINE}


def test_the_timeline_stays_when_only_the_conflict_copy_is_looked_at(either_bench):
    bench = either_bench
    bench.put("sync.md", MINE)
    (bench.root / "sync.md").rename(bench.root / CONFLICT_COPY)
    bench.save("sync.md", MINE + "More.\n")
    bench.commit(delete(CONFLICT_COPY))
    assert bench.past_texts("sync.md") == [MINE, MINE + "More.\n"]


def test_a_block_with_the_memorys_id_makes_any_text_related(bench):
    bench.put("sync.md", "aaaa")
    theirs = bench.on_disk("sync.md").replace(b"aaaa", b"zzzz", 1)
    (bench.root / "sync.md").rename(bench.root / CONFLICT_COPY)
    bench.save("sync.md", theirs)
    bench.scan()
    assert bench.past_texts("sync.md") == ["aaaa", "zzzz"]


def test_a_file_that_is_moved_and_copied_back_stays_the_memory(either_bench):
    bench = either_bench
    bench.put("a.md", MINE)
    (bench.root / "a.md").rename(bench.root / "b.md")
    shutil.copy(bench.root / "b.md", bench.root / "a.md")
    bench.scan()
    assert (bench.ops("a.md"), bench.ops("b.md")) == (["create"], ["create"])
    assert bench.findings() == []


def test_a_rotated_file_takes_its_timeline_along_although_the_heading_is_the_same(either_bench):
    bench = either_bench
    bench.put("plans.md", MINE)
    (bench.root / "plans.md").rename(bench.root / "plans-1.md")
    bench.save("plans.md", "# Plans\n")
    bench.scan()
    assert [item["path"] for item in bench.history("plans-1.md")] == ["plans-1.md", "plans.md"]


def unpack(bench, archive):
    for path, content in archive.items():
        bench.save(path, content)
    bench.scan()


@pytest.mark.parametrize("edited_since", [False, True])
def test_an_alert_offers_to_bring_back_a_deleted_memory_whose_file_was_unpacked(bench, edited_since):
    bench.commit(put("c.md", "archived"), put("kept.md", "kept"))
    archive = tree(bench.root)
    if edited_since:
        bench.put("c.md", "edited")
    bench.commit(delete("c.md"))
    unpack(bench, archive)
    [alert] = bench.alerts()
    assert (alert["kind"], alert["paths"], alert["restorable"]) == ("returned_while_deleted", ["c.md"], True)
    assert bench.read("c.md") == "deleted"
    ok(bench.post(f"/alerts/{alert['id']}/restore", reason="wanted"))
    assert bench.live_texts_on_disk() == {"c.md": "archived", "kept.md": "kept"}
    assert bench.alerts() == []


def test_files_that_come_back_again_and_again_are_one_alert(bench):
    bench.commit(put("a.md", "a"), put("b.md", "b"))
    archive = tree(bench.root)
    bench.commit(delete("a.md"), delete("b.md"))
    for path in ("a.md", "b.md", "a.md"):
        unpack(bench, {path: archive[path]})
    assert [alert["paths"] for alert in bench.alerts()] == [["a.md", "b.md"]]


def test_a_copy_from_after_the_delete_raises_no_alert(bench):
    bench.put("a.md", "a")
    bench.commit(delete("a.md"))
    unpack(bench, tree(bench.root))
    assert bench.alerts() == []
