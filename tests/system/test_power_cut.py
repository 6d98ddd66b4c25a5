"""Cuts the power of a virtual machine in which the server is under load. Only `make power-cut` runs these tests."""

import io
import os
import random
import tarfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from memory.text.encoding import sha256
from tests.support.api import StoreApi
from tests.support.bench import live_texts
from tests.support.guest import PATIENCE_SECONDS, PORT, Guest
from tests.support.guest_image import ADDRESS
from tests.support.load import LOG, Load, meanwhile
from tests.support.processes import eventually

PACKAGES = os.environ.get("PASTVIEW_TEST_GUEST")
CUTS = int(os.environ.get("PASTVIEW_TEST_CUTS", "20"))

pytestmark = pytest.mark.skipif(not PACKAGES, reason="`make power-cut` runs this")


class GuestLoad(Load):
    """A load whose appending program runs in the guest. A line counts as appended once that program has synced it."""

    def __init__(self, root, guest):
        super().__init__(root)
        self.guest = guest

    def append(self):
        if self.guest.is_on:
            line = f"line {next(self.numbers)}"
            self.unsynced.append(line)
            with suppress(ConnectionError):
                self.guest.run(f"echo {line} | dd of=/disk/store/{LOG} oflag=append conv=notrunc,fsync")
                self.appended.append(self.unsynced.pop())
        # Recording a line takes the emulated processor about a second.
        time.sleep(random.uniform(0, 2))


class Trial:
    """A home and a store on the guest's disk, which go through a series of power cuts."""

    def __init__(self, guest, home, *, pastview_syncs=True):
        self.guest, self.token, self.pastview_syncs, self.checked_version = guest, home.token, pastview_syncs, 0
        self.load = GuestLoad(home.path.parent / "store", guest)
        guest.format_disk(home.path.parent)

    def run(self, cuts):
        try:
            self.install()
            for number in range(1, cuts + 1):
                lost_blocks = self.cut_under_load()
                self.recover()
                print(
                    f"{time.strftime('%X')} Cut {number} lost {lost_blocks} unflushed blocks. So far: "
                    f"{len(self.load.acknowledged)} acknowledged batches, {len(self.load.appended)} synced lines."
                )
            self.load.check(self.api, 0)
            report = self.read(self.guest.start_pastview("verify", "--deep"))
            assert report.endswith("exit status 0\n"), report
            print(report)
        finally:
            if self.guest.is_on:
                self.guest.cut_power()

    def install(self):
        self.guest.power_on()
        # In the guest Pastview runs as root, and so runs its database as nobody.
        self.guest.run("cd /disk && chmod 711 . home && rm -rf home/run && chown -R 65534:65534 home/database")
        self.serve()
        # Even with fsync off, the store then survives the cut.
        self.guest.run("sync")

    def serve(self):
        arguments = ["serve", "/disk/store", "--store", "s", "--host", ADDRESS, "--port", PORT]
        self.log = self.guest.start_pastview(*arguments, until="ready at", synced=self.pastview_syncs)
        assert "ready at" in self.read(self.log), f"the server does not start: {self.read(self.log)}"
        self.api = StoreApi(httpx.Client(base_url=self.guest.url, timeout=300, trust_env=False), "s", self.token)

    def cut_under_load(self):
        """Cut the power during a random flush of the disk, which is when the most is at stake."""
        enough = len(self.load.acknowledged) + random.randint(3, 8)
        with meanwhile(*self.load.tasks(self.api)):
            try:
                eventually(lambda: len(self.load.acknowledged) >= enough, PATIENCE_SECONDS)
                self.guest.disk.stop_after(random.randrange(30), seconds=10)
            finally:
                lost_blocks = self.guest.cut_power(kept_share=random.choice([0, 0.5, 1]))
        self.api.http.close()
        return lost_blocks

    def recover(self):
        self.guest.power_on()
        self.load.check_files(self.files())
        self.serve()
        eventually(lambda: self.api.post("/scan").status_code == 200, PATIENCE_SECONDS)
        head = self.api.head()
        self.load.check(self.api, self.checked_version)
        self.checked_version = head
        on_disk = {path: sha256(text.encode()) for path, text in live_texts(self.files()).items()}
        assert self.api.listing() == on_disk, "the files differ from the history"
        assert "Traceback" not in self.read(self.log), self.read(self.log)

    def read(self, path):
        return self.guest.run(f"cat {path}").decode()

    def files(self):
        """Return the bytes of the store's files by path, without Pastview's temporary files."""
        with tarfile.open(fileobj=io.BytesIO(self.guest.run("cd /disk/store && tar -c *"))) as archive:
            files = [member for member in archive if member.isfile() and member.name.endswith(".md")]
            return {member.name: archive.extractfile(member).read() for member in files}


@pytest.fixture(scope="module")
def guest(prepared_home, tmp_path_factory):
    """It depends on `prepared_home`, because making that home compiles the bytecode which the guest copies."""
    folder = tmp_path_factory.mktemp("guest")
    guest = Guest(Path(PACKAGES), folder)
    try:
        guest.boot_and_save()
        yield guest
    finally:
        if guest.is_on:
            guest.cut_power()
        for name in ("root.img", "memory"):
            (folder / name).unlink(missing_ok=True)


def test_nothing_that_was_acknowledged_is_lost(guest, make_home):
    Trial(guest, make_home(synced=True)).run(CUTS)


def test_the_trial_fails_if_postgres_does_not_sync(guest, make_home):
    symptoms = "an acknowledged batch is lost|taken for an outside edit|the server does not start"
    with pytest.raises(AssertionError, match=symptoms) as failure:
        Trial(guest, make_home(synced=False)).run(5)
    print(f"With PostgreSQL's fsync off, {failure.value}"[:300])


def test_the_trial_fails_if_pastview_does_not_sync(guest, make_home):
    with pytest.raises(AssertionError, match=r"a file is torn or empty|taken for an outside edit") as failure:
        Trial(guest, make_home(synced=True), pastview_syncs=False).run(5)
    print(f"With Pastview's fsync off, {failure.value}"[:300])
