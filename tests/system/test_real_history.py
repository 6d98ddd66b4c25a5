"""Eight months of a coding agent's memory, replayed through the API and as plain file operations."""

import json
import lzma
import shutil

import pytest

from memory.text.encoding import sha256
from tests.support.files import write_file

WITHOUT_WORKER = ["--only", "web", "--only", "watcher"]


def load(histories):
    with lzma.open(histories / "engineering-notes.jsonl.xz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def through_the_api(api, root, batch):
    return api.commit(*batch["changes"], message=batch["message"])


def as_file_operations(api, root, batch):
    for change in batch["changes"]:
        if change["op"] == "put":
            write_file(root, change["path"], change["text"])
        elif change["op"] == "delete":
            (root / change["path"]).unlink()
        else:
            (root / change["to"]).parent.mkdir(parents=True, exist_ok=True)
            (root / change["path"]).rename(root / change["to"])
    return api.scan()


def apply(files, batch):
    for change in batch["changes"]:
        if change["op"] == "put":
            files[change["path"]] = change["text"].encode()
        elif change["op"] == "delete":
            del files[change["path"]]
        else:
            files[change["to"]] = files.pop(change["path"])


@pytest.mark.parametrize("replay", [through_the_api, as_file_operations])
def test_every_past_state_equals_the_source(histories, make_home, tmp_path, replay):
    root = tmp_path / "notes"
    root.mkdir()
    # Both replays give the worker the same texts to index and check, so one of them does without it.
    server = make_home().serve(root, *(WITHOUT_WORKER if replay is as_file_operations else []))
    api, files, states = server.api("notes"), {}, []
    for batch in load(histories):
        apply(files, batch)
        states.append((replay(api, root, batch), dict(files)))
    assert (len(states), len(files)) == (458, 1026)

    hashes, read = {}, set()
    for head, state in states:
        items = api.all("/memories", data_version=head)
        expected = {path: hashes.get(text) or hashes.setdefault(text, sha256(text)) for path, text in state.items()}
        assert {item["path"]: item["sha256"] for item in items} == expected
        for item in items:
            if (revision := (item["path"], item["data_version"])) not in read:
                read.add(revision)
                assert api.raw(item["path"], head) == state[item["path"]]
    assert len(read) > 3900
    assert api.findings(deep=True) == []

    on_disk = [path.relative_to(root).as_posix() for path in root.rglob("*.md")]
    timelines = {path: api.history(path) for path in on_disk}
    assert max(map(len, timelines.values())) > 100
    assert server.stop() == 0
    assert "Traceback" not in server.output
    assert "skipped revision" not in server.output
    assert not list(root.rglob(".*"))
    if replay is as_file_operations:
        check_a_copy_served_from_nothing(root, timelines, make_home, tmp_path)


def check_a_copy_served_from_nothing(root, timelines, make_home, tmp_path):
    shutil.copytree(root, tmp_path / "copy")
    copy = make_home().serve(tmp_path / "copy", *WITHOUT_WORKER).api("copy")
    for path, timeline in timelines.items():
        kept = [(item["data_version"], item["op"], item["path"], item["sha256"]) for item in timeline[:100]]
        assert [(item["data_version"], item["op"], item["path"], item["sha256"]) for item in copy.history(path)] == kept
        for version, op, former_path, digest in kept:
            if op != "delete":
                assert sha256(copy.raw(former_path, version)) == digest
