"""The disk behind the ledger, and writers that reach a file after it was replaced."""

import errno
import os
import resource
from functools import partial

import pytest

from memory.core.limits import LIMITS
from memory.disk import kernel, replace
from memory.ledger.models import Swap
from memory.ledger.worktree import swaps
from memory.ledger.write import staging
from tests.support.api import delete, put, refusal, rename
from tests.support.files import tree


def test_a_rewrite_waits_for_a_writer_and_its_appends_go_to_the_head(either_bench):
    bench = either_bench
    bench.put("a.md", "v1\n")
    with (bench.root / "a.md").open("ab", buffering=0) as held:
        bench.put("a.md", "v2")
        assert bench.parsed("a.md").text == b"v1\n"
        assert "open for writing" in bench.problems()["a.md"]
        for piece in (b"half a ", b"line\n"):
            held.write(piece)
            bench.scan()
        assert bench.read("a.md") == "v2\nhalf a line\n"
    bench.scan()
    assert (bench.live_texts_on_disk(), bench.problems()) == ({"a.md": "v2\nhalf a line\n"}, {})


def test_a_lagging_file_that_is_moved_and_appended_to_keeps_the_head(either_bench):
    bench = either_bench
    bench.put("a.md", "v1\n")
    with (bench.root / "a.md").open("ab", buffering=0) as held:
        bench.put("a.md", "the second\n")
        (bench.root / "a.md").rename(bench.root / "b.md")
        held.write(b"line\n")
        bench.scan()
    bench.scan()
    assert bench.texts() == bench.live_texts_on_disk() == {"b.md": "the second\nline\n"}


def test_overwriting_a_lagging_file_is_flagged(either_bench):
    bench = either_bench
    bench.put("a.md", "v1")
    with (bench.root / "a.md").open("ab"):
        second = bench.put("a.md", "v2")
    bench.save("a.md", "mine")
    bench.scan()
    assert (bench.past_texts("a.md"), bench.history("a.md")[0]["overwrote_version"]) == (["v1", "v2", "mine"], second)


def test_a_writer_that_holds_a_renamed_or_deleted_file_loses_nothing(make_bench):
    bench = make_bench(mode="observe")
    bench.commit(put("a.md", "a\n"), put("c.md", "c\n"))
    with (bench.root / "a.md").open("ab") as renamed, (bench.root / "c.md").open("ab") as deleted:
        bench.commit(rename("a.md", "b.md"), delete("c.md"))
        renamed.write(b"late\n")
        deleted.write(b"late\n")
    bench.scan()
    assert bench.texts() == bench.live_texts_on_disk() == {"b.md": "a\nlate\n"}
    assert bench.read("c.md", deleted=True) == "c\nlate\n"


@pytest.mark.parametrize(
    ("late", "expected"), [("append", "v2\nlate\n"), ("overwrite", "late\n"), ("replace", "late\n")]
)
def test_a_write_in_the_instant_before_the_swap_is_collected(either_bench, monkeypatch, late, expected):
    bench, exchange = either_bench, kernel.exchange
    bench.put("a.md", "v1\n")

    def write_then_exchange(*arguments):
        monkeypatch.undo()
        if late == "replace":
            (bench.root / "a.md").unlink()
        (bench.append if late == "append" else bench.save)("a.md", "late\n")
        return exchange(*arguments)

    monkeypatch.setattr(kernel, "exchange", write_then_exchange)
    bench.put("a.md", "v2\n")
    bench.scan()
    assert bench.past_texts("a.md") == ["v1\n", "v2\n", expected]
    assert bench.live_texts_on_disk() == {"a.md": expected}


def test_a_displaced_file_goes_only_when_no_writer_has_it_and_the_grace_is_over(make_bench, monkeypatch):
    bench = make_bench({"a.md": "a\n"}, mode="observe")
    with (bench.root / "a.md").open("ab"):
        bench.commit(delete("a.md"))
        monkeypatch.setattr(swaps, "GRACE_MS", 0)
        bench.scan()
        assert Swap.objects.count() == 1
    monkeypatch.setattr(swaps, "GRACE_MS", 10**9)
    bench.scan()
    assert Swap.objects.count() == 1
    monkeypatch.setattr(swaps, "GRACE_MS", 0)
    bench.scan()
    assert (Swap.objects.count(), bench.leftovers()) == (0, [])


def test_without_linuxs_calls_a_hard_link_and_the_grace_period_serve(either_bench, monkeypatch):
    bench = either_bench
    monkeypatch.setattr(kernel, "_libc", object())
    monkeypatch.delattr(kernel.fcntl, "F_SETLEASE")
    bench.put("a.md", "v1\n")
    assert bench.status()["write_protection"] == "grace_period"
    with (bench.root / "a.md").open("ab", buffering=0) as held:
        bench.put("a.md", "v2\n")
        assert bench.live_texts_on_disk() == {"a.md": "v2\n"}
        held.write(b"late\n")
        bench.scan()
    assert bench.texts() == bench.live_texts_on_disk() == {"a.md": "v2\nlate\n"}
    monkeypatch.setattr(swaps, "GRACE_WITHOUT_LEASES_MS", 0)
    bench.scan()
    assert bench.leftovers() == []


def test_the_status_says_when_leases_protect_writers(bench):
    bench.put("a.md", "a")
    assert bench.status()["write_protection"] == "leases"


def test_displaced_files_wait_in_the_root_if_the_lock_folder_is_on_another_volume(bench, monkeypatch):
    def within_a_volume(real, source, target, **options):
        if str(target).startswith(bench_locks):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        real(source, target, **options)

    bench_locks = bench.store.lock_folder
    for name in ("rename", "link"):
        monkeypatch.setattr(replace.os, name, partial(within_a_volume, getattr(os, name)))
    bench.put("sub/a.md", "one")
    bench.put("sub/a.md", "two")
    assert ([path.parent for path in bench.leftovers()], bench.findings()) == ([bench.root], [])
    monkeypatch.setattr(swaps, "GRACE_MS", 0)
    bench.scan()
    assert list(tree(bench.root)) == ["sub/a.md"]


def test_a_read_only_file_is_a_pending_write_that_completes_later(either_bench):
    bench = either_bench
    bench.put("a.md", "old")
    (bench.root / "a.md").chmod(0o444)
    head = bench.put("a.md", "new")
    assert "read-only" in bench.problems()["a.md"]
    assert (bench.read("a.md"), bench.live_texts_on_disk(), bench.scan()) == ("new", {"a.md": "old"}, head)
    (bench.root / "a.md").chmod(0o664)
    assert (bench.scan(), bench.live_texts_on_disk(), bench.problems()) == (head, {"a.md": "new"}, {})
    assert (bench.root / "a.md").stat().st_mode & 0o777 == 0o664


@pytest.mark.slow
def test_a_write_that_runs_out_of_room_leaves_the_old_files_whole_and_completes_later(either_bench):
    bench, large = either_bench, "x" * 3_000_000
    bench.commit(put("a.md", "old"), put("b.md", large))
    before, limits = tree(bench.root), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        head = bench.commit(put("a.md", large), rename("b.md", "c.md"))
        assert (bench.scan(), tree(bench.root)) == (head, before)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "pending" in bench.problems()["a.md"]
    assert (bench.scan(), bench.live_texts_on_disk()) == (head, {"a.md": large, "c.md": large})


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_files_keep_their_owner_and_new_ones_get_the_folders(bench):
    os.chown(bench.root, 1234, 1235)
    bench.put("new/a.md", "one")
    os.chown(bench.root / "new/a.md", 2345, 2346)
    bench.put("new/a.md", "two")
    owners = [((bench.root / path).stat().st_uid, (bench.root / path).stat().st_gid) for path in ("new", "new/a.md")]
    assert owners == [(1234, 1235), (2345, 2346)]


def test_a_file_past_the_limit_is_reported_and_left_alone(bench):
    good = bench.commit(put("a.md", "good"), put("b.md", "good"))
    huge = b"x" * (LIMITS.text_bytes + 1)
    bench.put("b.md", "later")
    bench.save("a.md", huge)
    bench.save("/".join(["deep"] * 33) + "/x.md", "x")
    with (bench.root / "sparse.md").open("wb") as file:
        file.truncate(2**40)
    (bench.root / os.fsdecode(b"\xff.md")).write_text("x")
    bench.scan()
    assert ["limit" in detail for _, detail in sorted(bench.problems().items())] == [False, True, True, True]
    assert refusal(bench.post("/batches", changes=[put("a.md", "x")])) == (413, "limit_exceeded")
    assert refusal(bench.post("/restores", data_version=good, reason="r", paths=["a.md"])) == (409, "conflict")
    assert [skipped["path"] for skipped in bench.restore(good)["skipped"]] == ["a.md"]
    assert (bench.texts(), bench.on_disk("a.md")) == ({"a.md": "good", "b.md": "good"}, huge)
    (bench.root / "sparse.md").unlink()


def test_names_that_the_file_system_takes_for_one_are_refused_by_name(bench, monkeypatch):
    bench.put("notes.md", "one")
    # As on a volume that ignores case: other spellings reach the file, and a listing shows only its own.
    aliases, listdir = {"NOTES.MD", "Notes.md"}, os.listdir
    for alias in aliases:
        os.link(bench.root / "notes.md", bench.root / alias)
    monkeypatch.setattr(os, "listdir", lambda path: [name for name in listdir(path) if name not in aliases])
    monkeypatch.setattr("memory.disk.directory.Directory.folds_names", True)
    for changes, names in [
        ([put("Notes.md", "two")], ["Notes.md", "notes.md"]),
        ([put("é.md", ""), put("E\u0301.md", "")], ["é.md"]),
    ]:
        response = bench.post("/batches", changes=changes)
        assert refusal(response) == (409, "conflict")
        assert all(name in response.json()["detail"] for name in names)
    assert bench.texts() == {"notes.md": "one"}


def test_a_file_that_cannot_be_recorded_does_not_hold_up_the_others(bench, monkeypatch):
    monkeypatch.setattr(
        staging,
        "read_document",
        lambda text, *rest, real=staging.read_document: real(text, *rest) if text != b"bad" else 1 / 0,
    )
    for path in "abc":
        bench.save(f"{path}.md", "bad" if path == "b" else "good")
    bench.scan()
    assert (list(bench.listing()), list(bench.problems())) == (["a.md", "c.md"], ["b.md"])
    monkeypatch.undo()
    bench.scan()
    assert (bench.read("b.md"), bench.problems()) == ("bad", {})
