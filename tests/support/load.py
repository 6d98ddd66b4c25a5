"""Puts a server under load, and checks afterwards that it has lost nothing."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count

import httpx

from memory.text.encoding import sha256
from memory.text.format.memory_file import parse_file
from tests.support.api import delete, put, rename
from tests.support.bench import leftovers, live_texts_on_disk
from tests.support.files import write_file
from tests.support.processes import eventually

FILES_IN_A_BATCH = 4
LOG = "log.md"


@dataclass(frozen=True)
class Batch:
    """A batch that a client sends. Its message is unique, and so identifies it in the history."""

    message: str
    folder: str
    changes: list
    texts: dict
    """The folder's live texts after this batch, by path."""


class Load:
    """API clients that write whole folders at once or move memories about, and a program that appends with no lock."""

    def __init__(self, root):
        self.root, self.numbers, self.appended = root, count(), []
        self.sent, self.acknowledged = {}, {}
        self.unsynced = []
        """The appended lines that a power cut may have lost."""
        self._moves = 0
        write_file(root, LOG, "")

    def tasks(self, api):
        writers = [lambda _, folder=folder: self.write(api, folder) for folder in "ab"]
        return *writers, lambda _: self.move(api), lambda _: self.append()

    def write(self, api, folder):
        message = f"batch {next(self.numbers)}"
        texts = {f"{folder}/{index}.md": f"{message}\n" for index in range(FILES_IN_A_BATCH)}
        self._send(api, Batch(message, folder, [put(path, text) for path, text in texts.items()], texts))

    def move(self, api):
        """Create a memory, rename the last one and delete the one before, in one batch. Repeat it until it is answered.

        Paths are reused, so renames also land on the files of deleted memories.
        """
        step = self._moves
        new, old = f"moves/new/{step % 3}.md", f"moves/old/{step % 3}.md"
        changes, texts = [put(new, f"move {step}\n")], {new: f"move {step}\n"}
        if step >= 1:
            changes.append(rename(f"moves/new/{(step - 1) % 3}.md", old))
            texts[old] = f"move {step - 1}\n"
        if step >= 2:
            changes.append(delete(f"moves/old/{(step - 1) % 3}.md"))
        if self._send(api, Batch(f"move {step}", "moves", changes, texts), {"Idempotency-Key": f"move-{step}"}):
            self._moves += 1

    def _send(self, api, batch, headers=None):
        """Return whether the batch was acknowledged."""
        self.sent[batch.message] = batch
        with suppress(httpx.TransportError):
            response = api.post("/batches", headers, changes=batch.changes, message=batch.message)
            assert response.status_code in (200, 503), response.text
            if response.status_code == 200:
                self.acknowledged[batch.message] = response.json()["data_version"]
                return True
        time.sleep(0.05)
        return False

    def append(self):
        self.appended.append(f"line {next(self.numbers)}")
        with (self.root / LOG).open("a") as file:
            file.write(f"{self.appended[-1]}\n")
        time.sleep(0.03)

    def check(self, api, since):
        """Check the history after the version `since` against what was sent, acknowledged and appended."""
        batches = api.all("/batches", since_version=since + 1)
        written = [batch for batch in batches if batch["actor"] == "tester"]
        versions = {batch["message"]: batch["data_version"] for batch in written}
        assert len(versions) == len(written), "a batch was recorded twice"
        for message, version in self.acknowledged.items():
            assert version <= since or versions.get(message) == version, f"an acknowledged batch is lost: {message}"
        for batch in written:
            sent = self.sent[batch["message"]]
            hashes = {path: sha256(text.encode()) for path, text in sent.texts.items()}
            assert batch["change_count"] == len(sent.changes), "a batch is partial"
            assert api.listing(batch["data_version"], prefix=f"{sent.folder}/") == hashes, "a batch is partial"
        for batch in batches:
            if batch["actor"] == "outside":
                self._check_outside_edit(api, batch)
        lines = Counter(api.read(LOG).splitlines()) - Counter(self.unsynced)
        assert lines == Counter(self.appended), "an appended line is lost or doubled"

    def _check_outside_edit(self, api, batch):
        for change in api.all(f"/batches/{batch['data_version']}"):
            assert change["path"] == LOG, f"a pending write was taken for an outside edit: {change}"
            if change["lines_removed"]:
                before, after = (api.read(LOG, batch[key]).splitlines() for key in ("parent_version", "data_version"))
                assert set(before) - set(after) <= set(self.unsynced), f"the log went back to an older text: {change}"

    def check_files(self, files):
        """Check that each memory's file, given as bytes by path, is whole, and has a text that was sent for it."""
        sent = {(path, text.encode()) for batch in self.sent.values() for path, text in batch.texts.items()}
        for path, data in files.items():
            if path != LOG:
                file = parse_file(data)
                assert file.block, f"a file is torn or empty: {path} has {len(data)} bytes"
                assert (path, file.text) in sent, f"a file is torn or empty: {path} has {file.text[:100]}"


@contextmanager
def meanwhile(*tasks):
    """Call each task with 0, 1, 2, … in a thread of its own, until the block ends."""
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
    """Wait until no temporary file is left, and check that the store is undamaged and matches its files."""
    eventually(lambda: api.scan() and not leftovers(root, locks))
    assert (api.findings(), api.texts()) == ([], live_texts_on_disk(root))
