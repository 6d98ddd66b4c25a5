"""SIGKILL at random moments under load. `make soak` runs many more rounds."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import httpx
import psutil
import pytest

from memory.text.encoding import sha256
from tests.support.api import put
from tests.support.bench import write_file
from tests.support.load import meanwhile, settle
from tests.support.processes import eventually

ROUNDS = int(os.environ.get("PASTVIEW_TEST_ROUNDS", "3"))
FILES_IN_A_BATCH = 4


class Load:
    """Two API clients that write whole folders at once, and a program that appends with no lock."""

    def __init__(self, root):
        self.root, self.numbers, self.acknowledged, self.appended = root, count(), {}, []
        write_file(root, "log.md", "")

    def tasks(self, api):
        return lambda _: self.write(api, "a"), lambda _: self.write(api, "b"), lambda _: self.append()

    def write(self, api, folder):
        text = f"batch {next(self.numbers)}\n"
        changes = [put(f"{folder}/{index}.md", text) for index in range(FILES_IN_A_BATCH)]
        try:
            response = api.post("/batches", changes=changes)
        except httpx.TransportError:
            return time.sleep(0.02)
        assert response.status_code in (200, 503), response.text
        if response.status_code == 200:
            self.acknowledged[response.json()["data_version"]] = (folder, text)
        return None

    def append(self):
        self.appended.append(f"line {next(self.numbers)}")
        with (self.root / "log.md").open("a") as file:
            file.write(f"{self.appended[-1]}\n")
        time.sleep(0.03)

    def check(self, api, since):
        batches = newer_batches(api, since)
        assert {batch["changes"] for batch in batches if batch["actor"] == "tester"} <= {FILES_IN_A_BATCH}
        outside = [
            item
            for batch in batches
            if batch["actor"] == "outside"
            for item in api.all(f"/batches/{batch['data_version']}")
        ]
        assert {item["path"] for item in outside} <= {"log.md"}, "a pending write was taken for an outside edit"
        for version, (folder, text) in self.acknowledged.items():
            if version > since:
                assert (
                    list(api.listing(version, prefix=f"{folder}/").values())
                    == [sha256(text.encode())] * FILES_IN_A_BATCH
                )
        assert Counter(api.read("log.md").splitlines()) == Counter(self.appended)


def newer_batches(api, since):
    batches = api.get("/batches", limit=1000).json()["items"] if since else api.all("/batches")
    return [batch for batch in batches if batch["data_version"] > since]


def kill_postgres(home):
    postmaster = home.postmaster()
    for process in [postmaster, *postmaster.children()]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.mark.parametrize("victim", ["server", "postgres"])
def test_acknowledged_batches_survive_and_none_is_partial(home, tmp_path, victim):
    chance, load = random.Random(victim), Load(tmp_path)
    server = home.serve(tmp_path, "--store", "s")
    for _ in range(ROUNDS):
        api = server.api("s")
        since = api.head()
        with meanwhile(*load.tasks(api)):
            time.sleep(chance.uniform(0.2, 1.3))
            server.stop(signal.SIGKILL) if victim == "server" else kill_postgres(home)
            time.sleep(0.2)
        if victim == "server":
            server = home.serve()
        api = server.api("s")
        eventually(lambda api=api: api.post("/scan").status_code == 200)
        load.check(api, since)
        assert api.findings(deep=False) == []
    eventually(lambda: api.status()["watcher"] == "watching")
    settle(api, home, tmp_path)
    load.check(api, 0)
    assert len(load.acknowledged) >= ROUNDS
    print(f"{ROUNDS} kills: {len(load.acknowledged)} acknowledged batches, {len(load.appended)} appended lines")
    assert "Traceback" not in server.output
