"""What other programs do to the files, as a scan records it."""

import os
import shutil

import pytest

from memory.core.errors import Damaged
from memory.text.format.file_history import read_file_at
from tests.support import base_format
from tests.support.api import delete, ok, put, refusal, rename
from tests.support.files import tree

FIELDS = '<!-- MEMORY_FIELDS\n{"k": 1}\n-->'


def test_overwriting_a_file_block_and_all_costs_no_history(either_bench):
    bench = either_bench
    for text in ("1", "2", "3"):
        bench.put("a.md", text)
    bench.save("a.md", "---\nsource: chat 7\n---\nnew\n")
    os.utime(bench.root / "a.md", (1_700_000_000, 1_700_000_000))
    bench.scan()
    assert bench.past_texts("a.md")[:3] == ["1", "2", "3"]
    newest = bench.history("a.md")[0]
    assert (newest["actor"], newest["mtime"], newest["claimed_source"]) == ("outside", "2023-11-14T22:13:20Z", "chat 7")
    assert bench.on_disk("a.md").count(b'"op"') == (4 if bench.store.inline else 0)


def test_the_store_says_which_fields_claim_a_source(bench):
    for fields, claim in [(None, "s-1"), (["run.id"], "42")]:
        ok(bench.post("/settings", source_fields=fields))
        bench.save(f"{claim}.md", f"---\nmetadata:\n  originSessionId: s-1\nrun:\n  id: 42\n---\n{claim}")
        bench.scan()
        assert bench.history(f"{claim}.md")[0]["claimed_source"] == claim


def test_a_line_appended_after_the_block_ends_the_text(bench):
    bench.put("a.md", "first")
    bench.append("a.md", "- more\n")
    bench.scan()
    assert bench.read("a.md") == "first\n- more\n"
    assert bench.on_disk("a.md").count(b"VERSION_HISTORY") == 1
    assert bench.on_disk("a.md").endswith(b"-->\n")


def test_saving_an_old_copy_is_recorded_and_flagged(bench):
    bench.put("a.md", "one")
    old_copy = bench.on_disk("a.md")
    second = bench.put("a.md", "two")
    bench.save("a.md", old_copy.replace(b"one", b"mine", 1))
    bench.scan()
    assert bench.past_texts("a.md") == ["one", "two", "mine"]
    assert [item["overwrote_version"] for item in bench.history("a.md")] == [second, None, None]


def test_an_edit_under_the_current_block_is_not_flagged(bench):
    bench.put("a.md", "one")
    bench.save("a.md", bench.on_disk("a.md").replace(b"one", b"two", 1))
    bench.scan()
    assert (bench.read("a.md"), bench.history("a.md")[0]["overwrote_version"]) == ("two", None)


def test_truncating_just_before_a_write_through_the_api(bench):
    bench.put("a.md", "one")
    bench.save("a.md", "")
    bench.put("a.md", "two")
    assert (bench.past_texts("a.md"), bench.parsed("a.md").text) == (["one", "", "two"], b"two")


def test_a_removed_file_is_a_delete_and_stays_gone(either_bench):
    bench = either_bench
    version = bench.put("a.md", "one")
    (bench.root / "a.md").unlink()
    assert bench.scan() == bench.scan() > version
    assert (bench.read("a.md"), bench.read("a.md", version), tree(bench.root)) == ("deleted", "one", {})


@pytest.mark.parametrize("edited", [False, True])
def test_a_moved_file_keeps_its_memory(either_bench, edited):
    bench = either_bench
    bench.put("a.md", "a text that is long enough to recognise\n")
    (bench.root / "sub").mkdir()
    (bench.root / "a.md").rename(bench.root / "sub/b.md")
    if edited:
        bench.append("sub/b.md", "more\n")
    bench.scan()
    assert [item["path"] for item in bench.history("sub/b.md")] == ["sub/b.md", "a.md"]
    assert (bench.read("a.md"), bench.texts()) == ("not_found", bench.live_texts_on_disk())


def test_a_write_to_a_path_that_was_just_vacated_finds_the_move(either_bench):
    bench = either_bench
    bench.put("a.md", "moved")
    (bench.root / "a.md").rename(bench.root / "b.md")
    bench.put("a.md", "new")
    assert (bench.ops("a.md"), bench.ops("b.md")) == (["create"], ["update", "create"])


def test_rotated_and_swapped_files_keep_their_memories(either_bench):
    bench = either_bench
    bench.commit(put("a.md", "a"), put("b.md", "b"), put("log.md", "old"))
    for source, target in [("a.md", "x"), ("b.md", "a.md"), ("x", "b.md"), ("log.md", "log-1.md")]:
        (bench.root / source).rename(bench.root / target)
    bench.save("log.md", "new")
    bench.scan()
    past = {path: bench.past_texts(path) for path in bench.listing()}
    assert past == {"a.md": ["b", "b"], "b.md": ["a", "a"], "log-1.md": ["old", "old"], "log.md": ["new"]}


def test_a_file_moved_over_a_live_one_is_its_next_text(either_bench):
    bench = either_bench
    bench.commit(put("a.md", "a"), put("draft.md", "draft"))
    (bench.root / "draft.md").replace(bench.root / "a.md")
    bench.scan()
    assert (bench.past_texts("a.md"), bench.read("draft.md")) == (["a", "draft"], "deleted")


def test_a_file_that_comes_back_is_the_same_memory(bench, tmp_path):
    bench.put("a.md", "a")
    shutil.move(bench.root / "a.md", tmp_path / "away")
    bench.scan()
    shutil.move(tmp_path / "away", bench.root / "b.md")
    bench.scan()
    assert (bench.ops("b.md"), bench.read("b.md")) == (["update", "delete", "create"], "a")


def test_a_copy_is_a_new_memory(either_bench):
    bench = either_bench
    bench.put("b.md", "one")
    bench.put("b.md", "two")
    shutil.copy(bench.root / "b.md", bench.root / "a.md")
    bench.scan()
    assert (bench.ops("a.md"), bench.ops("b.md")) == (["create"], ["update", "create"])


def test_a_damaged_block_is_written_again_from_the_ledger(bench):
    old = bench.put("a.md", "zebra")
    head = bench.put("a.md", "mouse")
    sound = bench.on_disk("a.md")
    for damaged in (sound.replace(b"zebra", b"cobra"), sound[:-30], sound + sound[5:], b"mouse"):
        bench.save("a.md", damaged)
        if b"cobra" in damaged:
            with pytest.raises(Damaged):
                read_file_at(bench.parsed("a.md"), old)
        assert (bench.scan(), bench.on_disk("a.md")) == (head, sound)


def test_a_block_moved_before_the_fields_does_not_pile_up_blank_lines(bench):
    head = bench.put("a.md", f"body\n\n{FIELDS}")
    sound = bench.on_disk("a.md").decode()
    for _ in range(10):
        body, fields, block = bench.on_disk("a.md").decode().split("\n\n")
        bench.save("a.md", f"{body}\n\n{block}\n{fields}")
        assert (bench.scan(), bench.on_disk("a.md").decode()) == (head, sound)


def test_a_bom_and_crlf_stay_as_they_are(either_bench):
    bench, content = either_bench, b"\xef\xbb\xbf# Title\r\n\r\nline\r\n"
    bench.save("a.md", content)
    head, written = bench.scan(), bench.on_disk("a.md")
    assert [(bench.scan(), bench.on_disk("a.md")) for _ in range(3)] == [(head, written)] * 3
    assert (bench.raw("a.md"), bench.ops("a.md")) == (content, ["create"])


CHINESE = "用户喜欢靠窗的座位，出差的时候优先选择高铁，不喜欢红眼航班。\n"


@pytest.mark.parametrize(
    ("content", "word", "reported"),
    [
        ("remember the zebra\r\n".encode("utf-16"), "zebra", "utf-16"),
        (CHINESE.encode("gb18030"), "高铁", "gb18030"),
        (CHINESE.encode() + b"\xff\xfe", "高铁", "invalid bytes"),
        (b"zebra\0crossing", "crossing", None),
    ],
    ids=["utf-16", "gb18030", "bad bytes", "nul"],
)
def test_odd_bytes_are_versioned_exactly_and_found(bench, content, word, reported):
    first = bench.put("a.md", "plain")
    bench.save("a.md", content)
    odd = bench.scan()
    assert bench.found(word) == ["a.md"]
    if reported:
        assert reported in bench.problems()["a.md"]
        assert bench.on_disk("a.md") == content
    last = bench.put("a.md", "plain again")
    assert [bench.raw("a.md", version) for version in (first, odd, last)] == [b"plain", content, b"plain again"]
    assert (bench.problems(), read_file_at(bench.parsed("a.md"), last)) == ({}, b"plain again")


def test_saving_a_file_as_utf16_neither_shows_its_block_nor_revives_it(bench):
    bench.commit(put("a.md", "zebra"), put("gone.md", "zebra"))
    bench.commit(delete("gone.md"))
    for path in ("a.md", "gone.md"):
        bench.save(path, bench.on_disk(path).decode().encode("utf-16"))
    bench.scan()
    assert [(hit["path"], hit["snippet"]) for hit in bench.all("/search", q="zebra")] == [("a.md", "zebra")]
    assert bench.raw("a.md") == bench.on_disk("a.md")


def test_an_empty_file_is_a_memory(either_bench):
    bench = either_bench
    bench.save("a.md", "")
    assert (bench.raw("a.md", bench.scan()), bench.live_texts_on_disk()) == (b"", {"a.md": ""})


def test_invalid_fields_are_versioned_and_reported(bench):
    text = "body\n\n<!-- MEMORY_FIELDS\n{broken\n-->"
    bench.put("a.md", text)
    assert bench.read("a.md") == text
    assert "MEMORY_FIELDS" in bench.problems()["a.md"]


def test_another_programs_delete_and_revival_are_honoured_under_new_versions(bench):
    first = bench.put("a.md", "one")
    bench.save("a.md", base_format.write(bench.on_disk("a.md").decode(), first + 1))
    gone = bench.scan()
    assert (bench.read("a.md"), bench.read("a.md", gone - 1)) == ("deleted", "one")
    bench.save("a.md", base_format.write(bench.on_disk("a.md").decode(), gone + 1, "two"))
    bench.scan()
    assert (bench.ops("a.md"), bench.read("a.md")) == (["update", "delete", "create"], "two")


def test_a_stale_block_alone_never_changes_the_status(bench):
    bench.put("a.md", "one")
    active = bench.on_disk("a.md")
    bench.commit(delete("a.md"))
    deleted = bench.on_disk("a.md")
    bench.save("a.md", active)
    bench.scan()
    assert bench.read("a.md") == "deleted"
    bench.put("a.md", "one")
    bench.save("a.md", deleted)
    bench.scan()
    assert bench.read("a.md") == "one"


def test_an_edit_under_a_deleted_block_is_recorded_and_stays_deleted(bench):
    live = bench.put("a.md", "colour")
    bench.commit(delete("a.md"))
    bench.save("a.md", bench.on_disk("a.md").replace(b"colour", b"color"))
    bench.scan()
    assert (bench.ops("a.md"), bench.read("a.md")) == (["delete", "delete", "create"], "deleted")
    assert base_format.read_at(bench.on_disk("a.md").decode(), live) == "colour"
    bench.save("a.md", "no block")
    bench.scan()
    assert bench.read("a.md") == "no block"


@pytest.mark.parametrize(
    ("edit", "text"),
    [
        (lambda data: data.replace(b"VERSION_HISTORY\n", b"VERSION_HISTORY\n# note\n"), "```\nold\n# note\n"),
        (lambda data: data.replace(b"<!--", b" <!--"), "```\nold\n"),
        (lambda data: data.replace(b"old", b"new", 1) + b"```\ncode\n```\n", "```\nnew\n```\ncode\n```\n"),
    ],
    ids=["a line inside", "indented", "between two fences"],
)
def test_a_disturbed_block_is_still_the_files_own(bench, edit, text):
    bench.put("a.md", "```\nold\n")
    bench.commit(delete("a.md"))
    bench.save("a.md", edit(bench.on_disk("a.md")))
    bench.scan()
    assert (bench.read("a.md"), bench.read("a.md", deleted=True)) == ("deleted", text)


def test_quoting_a_deleted_file_does_not_delete_the_memory(make_bench, either_bench):
    other, bench = make_bench(), either_bench
    other.put("a.md", "gone")
    other.commit(delete("a.md"))
    quoted = other.on_disk("a.md").decode()
    bench.put("quote.md", quoted + "That was wrong.\n")
    bench.save("quote.md", bench.on_disk("quote.md").replace(b"was wrong", b"was right"))
    bench.scan()
    assert bench.read("quote.md") == quoted + "That was right.\n"


def test_another_pastview_versioning_the_same_text_gets_no_answer(bench, make_bench):
    head = bench.put("a.md", "same")
    other = make_bench()
    other.put("a.md", "same")
    bench.save("a.md", other.on_disk("a.md"))
    assert (bench.scan(), bench.on_disk("a.md")) == (head, other.on_disk("a.md"))


def test_a_block_of_a_newer_format_is_left_untouched_and_reported(bench):
    bench.put("a.md", "one")
    newer = bench.on_disk("a.md").replace(b'"pastview_format": 1', b'"pastview_format": 2')
    bench.save("a.md", newer)
    bench.scan()
    assert "format 2" in bench.problems()["a.md"]
    for change in (put("a.md", "two"), rename("a.md", "b.md")):
        assert refusal(bench.post("/batches", changes=[change])) == (409, "conflict")
    assert tree(bench.root) == {"a.md": newer}


def test_an_observed_directory_is_never_written_to(make_bench):
    bench = make_bench({"a.md": "one"}, mode="observe")
    bench.append("a.md", " two")
    bench.save("b.md", base_format.with_history("x", "y"))
    stamps = {path: path.stat().st_ctime_ns for path in [bench.root, *bench.root.iterdir()]}
    bench.scan()
    assert bench.texts() == {"a.md": "one two", "b.md": "y"}
    assert {path: path.stat().st_ctime_ns for path in [bench.root, *bench.root.iterdir()]} == stamps


def test_what_is_not_a_memory_is_left_out(make_bench):
    ignored = ["n.txt", ".h.md", ".git/a.md", "a.md~", "a.tmp.md", "a.bak.md", "x/node_modules/a.md", "drafts/a.md"]
    files = dict.fromkeys([*ignored, "repo/.git/HEAD", "repo/a.md", "UP.MD", "a~b.md"], "x")
    bench = make_bench(files, excludes=["node_modules", "/drafts"])
    bench.save("repo/later.md", "x")
    bench.scan()
    assert list(bench.listing()) == ["UP.MD", "a~b.md"]
    for path in [*ignored, "repo/a.md"]:
        assert refusal(bench.post("/batches", changes=[put(path, "y")])) == (422, "invalid_input")


@pytest.mark.parametrize(
    ("sign", "mode"),
    [("a.md", "inline"), *((sign, "observe") for sign in (".git/HEAD", "MEMORY.md", ".abstract.md", ".overview.md"))],
)
def test_the_mode_is_detected(make_bench, sign, mode):
    assert ok(make_bench({sign: "x"}).get("/status"))["mode"] == mode
