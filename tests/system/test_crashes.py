"""SIGKILL at random moments under load. `make soak` runs many more rounds."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle, islice

import httpx
import psutil
import pytest

from tests.support.load import Load, meanwhile, settle
from tests.support.processes import eventually

KILLS = int(os.environ.get("PASTVIEW_TEST_KILLS", "10"))
# Each series has its own store, so that a round's checks don't get slower and slower.
KILLS_IN_A_SERIES = 100
VICTIMS = ["worker", "background", "supervisor", "postgres", "whole server"]


def kill(*processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def strike(victim, server, chance):
    """Kill one of the server's processes, all of them, or all of PostgreSQL's."""
    if victim == "worker":
        kill(chance.choice(eventually(server.workers)))
    elif victim == "background":
        kill(eventually(server.background))
    elif victim == "supervisor":
        server.popen.send_signal(signal.SIGKILL)
    elif victim == "whole server":
        server.stop(signal.SIGKILL)
    else:
        postmaster = server.home.postmaster()
        kill(postmaster, *postmaster.children())


def can_scan(api):
    with suppress(httpx.TransportError):
        return api.post("/scan").status_code == 200


@pytest.mark.parametrize("first_kill", range(0, KILLS, KILLS_IN_A_SERIES))
def test_acknowledged_batches_survive_and_none_is_partial(make_home, tmp_path, first_kill):
    home = make_home(synced=True)
    chance, load = random.Random(first_kill), Load(tmp_path)
    victims = list(islice(cycle(VICTIMS), min(KILLS_IN_A_SERIES, KILLS - first_kill)))
    server, checked_version = home.serve(tmp_path, "--store", "s"), 0
    for victim in victims:
        api, before = server.api("s"), len(load.acknowledged)
        with meanwhile(*load.tasks(api)):
            eventually(lambda before=before: len(load.acknowledged) > before, pause=0.01)
            time.sleep(chance.uniform(0, 0.4))
            strike(victim, server, chance)
            time.sleep(0.1)
        if victim in ("supervisor", "whole server"):
            server = home.serve()
        api = server.api("s")
        eventually(lambda api=api: can_scan(api))
        head = api.head()
        load.check(api, checked_version)
        checked_version = head
        assert api.findings(deep=False) == []
    eventually(lambda: api.status()["watcher"] == "watching")
    settle(api, tmp_path, home.path / "locks")
    load.check(api, 0)
    print(
        f"{dict(Counter(victims))}: {len(load.acknowledged)} acknowledged batches, {len(load.appended)} appended lines"
    )
    assert "Traceback" not in server.output
