"""Putting a server under load, and letting it come to rest."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import httpx

from memory.text.encoding import sha256
from tests.support.api import put
from tests.support.bench import leftovers, live_texts_on_disk, write_file
from tests.support.processes import eventually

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
        assert {batch["change_count"] for batch in batches if batch["actor"] == "tester"} <= {FILES_IN_A_BATCH}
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


@contextmanager
def meanwhile(*tasks):
    """Calls each task with 0, 1, 2, … until the block ends."""
    stop = threading.Event()

    def repeat(task):
        for number in count():
            if stop.is_set():
                return
            task(number)

    with ThreadPoolExecutor(len(tasks)) as pool:
        running = [pool.submit(repeat, task) for task in tasks]
        try:
            yield
        finally:
            stop.set()
        for future in running:
            future.result()


def settle(api, root, locks):
    eventually(lambda: api.scan() and not leftovers(root, locks))
    assert (api.findings(), api.texts()) == ([], live_texts_on_disk(root))
