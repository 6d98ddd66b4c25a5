"""Real processes that write without any lock, beside a real server."""

import resource
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import ok, put
from tests.support.bench import live_texts_on_disk
from tests.support.load import meanwhile, settle
from tests.support.processes import eventually

# The holder keeps its descriptor for a hundred lines at a time, and rests between, so that rewrites get their turn.
APPENDER = """
import random, sys, time
path, name = sys.argv[1:]
chance, each_opening = random.Random(name), 100 if name == "holder" else 1
for start in range(0, 500, each_opening):
    with open(path, "ab", buffering=0) as file:
        for number in range(start, start + each_opening):
            file.write(f"{name} line {number}\\n".encode())
            time.sleep(chance.random() * 0.01 if name == "holder" else 0)
    time.sleep(1.2 if name == "holder" else chance.random() * 0.035)
"""
WRITERS = ("holder", "one", "two", "three")
LINES = [f"{name} line {number}" for name in WRITERS for number in range(500)]


def append_all(path):
    appenders = [subprocess.Popen([sys.executable, "-c", APPENDER, path, name]) for name in WRITERS]
    assert [appender.wait() for appender in appenders] == [0] * 4


def test_every_appended_line_is_in_the_head_exactly_once(home, tmp_path):
    api = home.serve(tmp_path, "--store", "s").api("s")
    api.put("log.md", "start\n")
    with meanwhile(lambda n: api.put("a.md", f"a {n}"), lambda n: api.put("b.md", f"b {n}"), lambda n: api.scan()):
        append_all(tmp_path / "log.md")
    settle(api, tmp_path, home.path / "locks")
    assert Counter(api.read("log.md").splitlines()) == Counter(["start", *LINES])
    assert len(api.history("log.md")) > 5


@pytest.mark.parametrize("mode", ["inline", "observe"])
def test_with_api_writes_to_the_same_file_every_line_is_in_some_revision(home, tmp_path, mode):
    api = home.serve(tmp_path, "--store", "s", "--mode", mode).api("s")
    api.put("log.md", "start\n")
    written = []
    with meanwhile(lambda n: api.put("log.md", f"api {n}\n") and written.append(f"api {n}")):
        append_all(tmp_path / "log.md")
    settle(api, tmp_path, home.path / "locks")
    assert {line for text in api.past_texts("log.md") for line in text.splitlines()} == {"start", *LINES, *written}


def test_read_modify_write_with_preconditions_loses_no_update(home, tmp_path):
    api = home.serve(tmp_path, "--store", "s").api("s")
    api.put("counter.md", "0")

    def increment(times):
        while times:
            read = ok(api.get("/memory", path="counter.md"))
            change = put("counter.md", str(int(read["text"]) + 1), expected_sha256=read["sha256"])
            status = api.post("/batches", changes=[change]).status_code
            assert status in (200, 409)
            times -= status == 200

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(increment, [6] * 8))
    assert api.past_texts("counter.md") == [str(number) for number in range(49)]


def test_a_version_that_was_read_during_commits_reads_the_same_afterwards(home, tmp_path):
    api = home.serve(tmp_path, "--store", "s").api("s")
    seen = {}

    def writer(name):
        return lambda n: api.commit(put(f"{name}/left.md", f"{name} {n}"), put(f"{name}/right.md", f"{name} {n}"))

    def read(_):
        answer = ok(api.get("/memories", data_version=10**15))
        listing = {item["path"]: item["sha256"] for item in answer["items"]}
        assert seen.setdefault(answer["view"]["data_version"], listing) == listing
        assert all(listing[path] == listing[path.replace("left", "right")] for path in listing)

    with meanwhile(*map(writer, "abcd"), read, read):
        eventually(lambda: len(seen) > 60)
    assert {version: api.listing(version) for version in seen} == seen


def test_a_batch_of_5000_files_under_a_soft_limit_of_256_descriptors(home, tmp_path):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if 0 <= hard < 5200:
        pytest.skip(f"the hard limit of {hard} open files is below what the batch needs")
    server = home.serve(
        tmp_path, "--store", "s", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    )
    api, texts = server.api("s"), {f"{number % 50}/{number}.md": f"text {number}" for number in range(5000)}
    version = api.commit(*(put(path, text) for path, text in texts.items()))
    assert ({item["data_version"] for item in api.all("/memories")}, live_texts_on_disk(tmp_path)) == ({version}, texts)
