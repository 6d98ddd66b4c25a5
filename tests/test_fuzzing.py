"""Hostile input gives an answer or a documented error. PASTVIEW_TEST_FUZZ multiplies the number of examples."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from memory.core.errors import Damaged, PastviewError
from memory.text.comparison import compare
from memory.text.diff.patches import apply_patch
from memory.text.format.fields import read_document
from memory.text.format.file_history import read_file_at
from memory.text.format.history_block import BLOCK_KEYS, ENTRY_KEYS, NewerFormat
from memory.text.format.memory_file import parse_file
from memory.text.passages import split_passages
from tests.support import base_format
from tests.support.api import put

EFFORT = int(os.environ.get("PASTVIEW_TEST_FUZZ", "1"))
SAMPLE = (Path(__file__).parent / "data/base-format.md").read_bytes()
FRAGMENTS = [b"<!-- VERSION_HISTORY\n{", b"<!-- MEMORY_FIELDS\n", b"-->", b"\n", b"```\n", b"---\n", b"\xff", b"\0"]
FRAGMENTS += [b"{", b"}", b"[", b'"', b"\\ud800", b"9" * 5000, b"a: !!int x\n", b"? [", b"%", b"-1", b"null", b"\r"]


@st.composite
def mangled(draw):
    data = draw(st.sampled_from([SAMPLE, b"---\na: 1\n---\n" + SAMPLE, b""]))
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(data)))
        piece = draw(st.sampled_from(FRAGMENTS) | st.binary(max_size=4))
        data = data[:start] + piece + data[start + draw(st.sampled_from([0, 1, 8, 200])) :]
    return data


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.sampled_from(["\0", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
WORDS = ["create", "update", "delete", "active", "deleted", "", "a.md", "../x.md", "0.md", "1.md", "0001-01-01T00+09"]
VALUES = [0, 1, 1000, 2000, 2500, 10**14, {"seen_at": 5, "sha256": ""}, "5d1c0b1e-6a43-4c59-9d0e-0f6f1f4b7a52"]
plausible = st.sampled_from(WORDS + VALUES)


@st.composite
def odd_blocks(draw):
    text, block = base_format.split(base_format.with_history("one", "two", None, "three"))
    for _ in range(draw(st.integers(0, 3))):
        target, keys = draw(
            st.sampled_from([(block, BLOCK_KEYS[:-1]), *((entry, ENTRY_KEYS) for entry in block["versions"])])
        )
        target[draw(st.sampled_from([*keys, "\0other"]))] = draw(plausible | anything)
    block["versions"] = block["versions"][draw(st.integers(0, 2)) : draw(st.integers(2, 4))]
    return base_format.join(text, block).encode()


files = mangled() | odd_blocks()


@settings(max_examples=600 * EFFORT)
@given(files, st.sampled_from([None, 0, 2000, 1770000600000]))
def test_the_file_parser(data, version):
    with suppress(NewerFormat):
        file = parse_file(data)
        with suppress(PastviewError):
            assert isinstance(read_file_at(file, version, include_legacy=True), bytes)
        document = read_document(file.text)
        assert json.dumps(
            [document.fields, split_passages(document.body)], allow_nan=False, ensure_ascii=False
        ).encode()
        assert compare(SAMPLE, file.text).identical == (file.text == SAMPLE)


numbers = st.sampled_from(["0", "1", "2", "3", "9", "9" * 30, "9" * 5000, ""])
headers = st.builds("@@ -{},{} +{},{} @@".format, numbers, numbers, numbers, numbers)
patch_lines = headers | st.builds(
    str.__add__, st.sampled_from("+- @"), st.sampled_from(["a", "ab", "%", "%ff", "%0A", "", "\ud800"])
)


@settings(max_examples=600 * EFFORT)
@given(st.sampled_from(["", "a", "abab"]), st.lists(patch_lines | st.text(max_size=4), max_size=6).map("\n".join))
def test_the_patch_reader(source, patch):
    with suppress(Damaged):
        assert len(apply_patch(source, patch)) <= len(source) + len(patch)


def test_hostile_files_in_a_store(make_bench, monkeypatch):
    monkeypatch.setattr("memory.ledger.worktree.scan.SETTLE_SECONDS", 0)

    @settings(max_examples=10 * EFFORT, phases=[Phase.generate])
    @given(st.lists(files, min_size=6, max_size=6), st.sampled_from(["inline", "observe"]))
    def check(contents, mode):
        bench = make_bench({f"{number}.md": data for number, data in enumerate(contents)}, mode=mode)
        scanned = bench.head()
        past = bench.listing(scanned, include_legacy=True, deleted=True)
        for number, data in enumerate(contents, 1):
            bench.save(f"{number}.md", data)
        bench.scan()
        assert not any("could not be recorded" in detail for detail in bench.problems().values())
        for path in bench.listing(deleted=True):
            assert bench.history(path)
            assert bench.post("/batches", changes=[put(path, "plain")]).status_code in (200, 409)
        assert bench.listing(scanned, include_legacy=True, deleted=True) == past
        assert bench.get("/search", q="one", data_version=2000).status_code == 200
        assert [finding for finding in bench.findings() if "untouched" not in finding[2]] == []

    check()


def test_the_api_with_schemathesis(home, tmp_path):
    (root := tmp_path / "s").mkdir()
    server = home.serve(root)
    api = server.api("s")
    for text in ("a long text " * 50, "short"):
        api.put("a.md", text)
    # Most calls must reach a real store and a real memory, or all that is tested is "not found".
    (tmp_path / "schemathesis.toml").write_text(
        '[dictionaries.paths]\nvalues = ["a.md", "b/c.md"]\n\n[parameters]\n"path.store" = "s"\n'
        '"query.path" = { dictionary = "paths", probability = 0.7 }\n'
        # An exact search answers 503 where there is no embedding model.
        '\n[checks.not_a_server_error]\nexpected-statuses = ["2xx", "3xx", "4xx", "503"]\n'
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/v1/openapi.json"]
    command += ["--header", f"Authorization: Bearer {home.token}", "--seed", "1", "--request-timeout", "60"]
    command += ["--checks", "not_a_server_error,status_code_conformance,response_schema_conformance"]
    # With the first token's id, this one would end the run.
    command += ["--exclude-operation-id", "revoke_server_token"]
    # It would look up and call whatever address the fuzzer made up.
    command += ["--exclude-operation-id", "create_webhook", "--exclude-operation-id", "create_server_webhook"]
    command += ["--phases", "coverage,fuzzing", "--max-examples", str(15 * EFFORT)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
    assert "Traceback" not in server.output
    assert (len(api.all("/audit")) > 10, api.findings()) == (True, [])
