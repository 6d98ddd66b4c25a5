"""Folder sync between machines and a store."""

import os
import shutil

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memory.core.limits import LIMITS
from memory.ledger.models import Batch, Revision
from pastview_client.command.sync import loss, outbox, pull
from pastview_client.command.sync.folder import read
from tests.support.api import delete, ok, put, rename
from tests.support.files import tree
from tests.support.machines import open_proposals


def test_files_travel_byte_for_byte_and_without_history_blocks(bench, laptop, desktop):
    files = {
        "crlf.md": b"a\r\nb",
        "bom.md": b"\xef\xbb\xbfa\n",
        "empty.md": b"",
        "笔记/gbk.md": "青禾".encode("gbk"),
        "nul.md": b"a\0\xff",
    }
    for path, data in files.items():
        laptop.save(path, data)
    laptop.save("script.py", "print()")
    laptop.save("node_modules/a/README.md", "left out")
    laptop.save(".hidden/a.md", "left out")
    assert "Sent: 5" in laptop.sync()
    assert "Received: 5" in desktop.sync()
    assert tree(desktop.folder) == files
    assert bench.parsed("crlf.md").block
    assert "Sent: 0. Received: 0" in laptop.sync()


def test_renames_keep_the_memory_and_deletes_arrive(bench, laptop, desktop):
    bench.commit(put("d/a.md", "a\n"), put("b.md", "b\n"), put("c.md", "c\n"))
    laptop.sync(), desktop.sync()
    (laptop.folder / "d/a.md").rename(laptop.folder / "moved.md")
    (laptop.folder / "b.md").unlink()
    laptop.sync()
    desktop.append("d/a.md", "more\n")
    desktop.sync(), laptop.sync()
    assert laptop.texts() == desktop.texts() == bench.texts() == {"moved.md": "a\nmore\n", "c.md": "c\n"}
    assert bench.ops("moved.md") == ["update", "update", "create"]
    assert not (desktop.folder / "d").exists()


def test_a_first_sync_loses_neither_side(bench, laptop):
    bench.put("old.md", "first\n")
    bench.commit(put("MEMORY.md", "# Notes\n- shared\n- server\n"), put("theirs.md", "t"), put("old.md", "second\n"))
    for path, text in {"MEMORY.md": "# Notes\n- shared\n- laptop\n", "mine.md": "m", "old.md": "first\n"}.items():
        laptop.save(path, text)
    laptop.sync()
    merged = "# Notes\n- shared\n- server\n- laptop\n"
    assert (
        laptop.texts() == bench.texts() == {"MEMORY.md": merged, "theirs.md": "t", "mine.md": "m", "old.md": "second\n"}
    )


def test_two_machines_that_append_both_keep_their_lines_and_are_named(bench, laptop, desktop):
    bench.put("MEMORY.md", "- first\n")
    laptop.sync(), desktop.sync()
    laptop.append("MEMORY.md", "- tea\n")
    desktop.append("MEMORY.md", "- coffee\n")
    os.utime(desktop.folder / "MEMORY.md", (0, 1_700_000_000))
    laptop.sync(), desktop.sync(), laptop.sync()
    assert laptop.texts() == desktop.texts() == {"MEMORY.md": "- first\n- tea\n- coffee\n"}
    assert bench.history("MEMORY.md")[0]["message"] == "Sync from desktop"
    provenance = bench.get("/provenance", path="MEMORY.md").text
    assert '"machine":"desktop"' in provenance.replace(" ", "")
    assert "2023-11-14T22:13:20.000+00:00" in provenance


def test_edits_wait_while_the_server_is_down_and_a_lost_answer_doubles_nothing(bench, laptop, network):
    bench.put("a.md", "x\n")
    laptop.sync()
    laptop.append("a.md", "x\n")
    network.down = True
    assert "can't be reached" in laptop.failed_sync()
    assert "Waiting to be sent: a.md" in laptop.status()
    assert "can't be reached" in laptop.status()
    network.down, network.loses_answers = False, True
    laptop.failed_sync()
    bench.put("a.md", "top\nx\n")
    network.loses_answers = False
    laptop.append("a.md", "end\n")
    laptop.sync()
    assert open_proposals(bench) == []
    assert laptop.texts() == bench.texts() == {"a.md": "top\nx\nend\n"}


@pytest.mark.parametrize("loss", ["emptied", "missing", "replaced"])
def test_a_lost_folder_deletes_nothing_until_someone_confirms(bench, laptop, loss):
    texts = {"a.md": "a", "b.md": "b", "c.md": "c"}
    bench.commit(*(put(path, text) for path, text in texts.items()))
    laptop.sync()
    if loss == "emptied":
        for path in texts:
            (laptop.folder / path).unlink()
    else:
        laptop.folder.rename(laptop.home / "aside")
    if loss == "replaced":
        laptop.save("a.md", "a")
    assert "--start-over" in laptop.failed_sync()
    laptop.save("a.md", "a")
    assert "--confirm-deletes" in laptop.failed_sync()
    assert bench.texts() == texts
    laptop.sync("--confirm-deletes")
    assert bench.texts() == {"a.md": "a"}


def test_starting_over_downloads_a_lost_folder(bench, laptop):
    bench.put("a.md", "a")
    laptop.sync()
    shutil.rmtree(laptop.folder)
    laptop.sync("--start-over")
    assert laptop.texts() == bench.texts() == {"a.md": "a"}


def test_a_restore_reaches_a_machine_that_has_edits_of_its_own(bench, laptop):
    good = bench.put("a.md", "- good\n\n- end\n")
    bench.commit(put("a.md", "- bad\n\n- end\n"), put("bad.md", "bad"))
    laptop.sync()
    laptop.append("a.md", "- mine\n")
    bench.restore(good)
    laptop.sync()
    assert laptop.texts() == bench.texts() == {"a.md": "- good\n\n- end\n- mine\n"}


def test_refused_files_are_named_and_do_not_stop_the_others(bench, laptop):
    laptop.save("large.md", b"x" * (LIMITS.text_bytes + 1))
    laptop.save("back\\slash.md", "x")
    laptop.save("draft.tmp.md", "x")
    laptop.save(os.fsdecode(b"\xff.md"), "x")
    (laptop.folder / "link.md").symlink_to("good.md")
    laptop.save("good.md", "good")
    laptop.save("other.md", "other")
    laptop.sync()
    assert bench.texts() == {"good.md": "good", "other.md": "other"}
    refused = [line.split(": ")[1] for line in laptop.status().splitlines() if "Refused" in line]
    assert refused == ["?.md", "back\\slash.md", "draft.tmp.md", "large.md", "link.md"]
    laptop.save("large.md", "small")
    laptop.sync()
    assert bench.read("large.md") == "small"
    assert "large.md" not in laptop.status()


def test_an_edit_merges_although_its_base_was_pruned(bench, laptop):
    bench.put("a.md", "- a\n")
    laptop.sync()
    bench.put("a.md", "- top\n- a\n")
    ok(bench.post("/prune", keep=1, reason="r"))
    laptop.append("a.md", "- b\n")
    laptop.sync()
    assert laptop.texts() == {"a.md": "- top\n- a\n- b\n"}


def test_a_server_that_went_back_in_time_gets_the_machines_files_again(bench, laptop):
    bench.put("a.md", "a\n")
    laptop.save("b.md", "b\n")
    laptop.sync()
    head = bench.head()
    for model in (Batch, Revision):
        model.objects.filter(data_version=head).update(data_version=1)
    bench.commit(delete("b.md"))
    assert "merged anew" in laptop.sync()
    assert laptop.texts() == bench.texts() == {"a.md": "a\n", "b.md": "b\n"}


def test_large_folders_go_in_several_requests(bench, laptop, desktop, monkeypatch):
    monkeypatch.setattr(outbox, "_EDITS_A_REQUEST", 3)
    monkeypatch.setattr("memory.sync.pull._TEXTS_AN_ANSWER", 2)
    for number in range(14):
        laptop.save(f"{number}.md", str(number))
    laptop.sync(), desktop.sync()
    assert len(desktop.texts()) == 14
    for number in range(14):
        (laptop.folder / f"{number}.md").rename(laptop.folder / f"new-{number}.md")
    laptop.sync(), desktop.sync()
    assert desktop.texts() == laptop.texts()
    assert bench.ops("new-13.md") == ["update", "create"]


def test_a_pull_follows_no_link_and_waits_for_an_open_file(bench, laptop, tmp_path):
    bench.put("a.md", "- a\n")
    laptop.sync()
    (outside := tmp_path / "outside").mkdir()
    (laptop.folder / "d").symlink_to(outside)
    bench.commit(put("d/x.md", "x"), put("a.md", "- top\n- a\n"))
    with (laptop.folder / "a.md").open("a") as still_open:
        output = laptop.sync()
        still_open.write("- late\n")
    assert "symbolic links" in output
    assert "open for writing" in output
    assert list(outside.iterdir()) == []
    laptop.sync()
    assert bench.read("a.md") == "- top\n- a\n- late\n"


def test_a_file_and_a_folder_can_take_each_others_name(bench, laptop, desktop):
    bench.commit(put("a.md", "file"), put("b.md/x.md", "inside"), put("keep.md", "k"))
    laptop.sync(), desktop.sync()
    (laptop.folder / "a.md").unlink()
    shutil.rmtree(laptop.folder / "b.md")
    laptop.save("a.md/x.md", "now inside")
    laptop.save("b.md", "now a file")
    output = laptop.sync() + desktop.sync()
    assert "not synced" not in output
    assert desktop.texts() == bench.texts() == {"a.md/x.md": "now inside", "b.md": "now a file", "keep.md": "k"}


def test_a_rename_to_another_case_deletes_nothing_where_case_does_not_matter(bench, laptop, monkeypatch):
    def read_in_any_case(root, path):
        return read(root, next((name for name in os.listdir(root) if name.lower() == path.lower()), path))

    bench.commit(put("a.md", "a"), put("keep.md", "k"))
    laptop.sync()
    for module in (loss, outbox, pull):
        monkeypatch.setattr(module, "read", read_in_any_case)
    bench.commit(rename("a.md", "A.md"))
    laptop.sync(), laptop.sync()
    assert laptop.texts() == bench.texts() == {"A.md": "a", "keep.md": "k"}


def test_two_unicode_spellings_of_a_name_lose_no_line(bench, laptop):
    bench.put("\u00e9.md", "- server\n")
    for path, text in {"e\u0301.md": "- laptop\n", "\u00fc.md": "- one\n", "u\u0308.md": "- two\n"}.items():
        laptop.save(path, text)
    laptop.sync(), laptop.sync()
    assert open_proposals(bench) == []
    assert laptop.texts() == bench.texts()
    assert sorted("".join(bench.texts().values()).splitlines()) == ["- laptop", "- one", "- server", "- two"]


def test_a_rollback_of_one_machines_writes_reaches_every_machine(bench, laptop, desktop):
    bench.put("a.md", "- first\n")
    laptop.sync()
    laptop.append("a.md", "- wrong\n")
    laptop.sync(), desktop.sync()
    desktop.append("a.md", "- right\n")
    desktop.sync()
    ok(bench.post("/rollbacks", roots=[{"source": "laptop"}], reason="r"))
    laptop.sync(), desktop.sync()
    assert laptop.texts() == desktop.texts() == {"a.md": "- first\n- right\n"}


def test_a_record_that_breaks_the_schema_is_refused_alone(bench, laptop):
    schema = "{version: v1, kinds: {fact: {fields: {city: {type: string, required: true}}}}}"
    ok(bench.post("/schema", source=schema))
    laptop.save("bad.md", "---\nkind: fact\n---\nNo city\n")
    laptop.save("good.md", "---\nkind: fact\ncity: Osaka\n---\nA city\n")
    laptop.sync()
    assert list(bench.texts()) == ["good.md"]
    assert "Refused: bad.md" in laptop.status()


def test_a_request_takes_no_more_statements_for_more_edits(laptop, network):
    def statements(folder, count):
        """Return how many statements it takes to create that many files, to send them again, and to edit them."""
        with CaptureQueriesContext(connection) as captured:
            for text in ("new", "edited"):
                for number in range(count):
                    laptop.save(f"{folder}/{number}.md", f"{text} {folder} {number}")
                network.loses_answers = True
                laptop.failed_sync()
                network.loses_answers = False
                laptop.sync()
        return len(captured)

    laptop.sync()
    assert statements("few", 3) + 10 > statements("many", 30)


def test_a_request_that_is_too_large_is_split_and_a_file_that_is_too_large_is_named(bench, laptop, network):
    network.most_bytes = 3000
    texts = {f"{number}.md": f"{number}\n" * 100 for number in range(20)}
    for path, text in {**texts, "10-large.md": "x" * 3000}.items():
        laptop.save(path, text)
    laptop.sync()
    assert bench.texts() == texts
    assert "Refused: 10-large.md: it is too large for the server, or for a proxy" in laptop.status()
    assert len(bench.all("/batches")) < len(texts)
    network.most_bytes = None
    laptop.sync()
    assert bench.texts() == laptop.texts()
