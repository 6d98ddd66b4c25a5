"""How a server starts and ends, and what becomes of its embedded database."""

import os
import signal
import subprocess

import httpx
import pytest

from memory.db.locks import LockSpace
from tests.support.processes import Process, eventually
from tests.support.waiting import connect_to, count_lock_waits


@pytest.fixture
def home(home):
    """Starting is the subject here, so each process starts from nothing."""
    home.fork_server = None
    # Under nohup, the processes would inherit an ignored SIGHUP from the test run.
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield home
    signal.signal(signal.SIGHUP, inherited)


def hold(database, space, key=0):
    database.execute("SELECT pg_advisory_lock(%s::int, %s::int)", [space.value, key])


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_that_arrives_twice_stops_the_server_and_its_database(home, tmp_path, number):
    server = home.serve(tmp_path)
    server.popen.send_signal(number)

    def has_begun_to_stop():
        try:
            httpx.get(f"{server.url}/healthz", trust_env=False)
        except httpx.TransportError:
            return True

    eventually(has_begun_to_stop, pause=0)
    server.stop(number)
    assert home.postmaster() is None
    assert "Traceback" not in server.output


def test_a_signal_that_reaches_another_thread_stops_the_server(home, tmp_path):
    server = home.serve(tmp_path)
    # Linux hands a signal to the thread whose id is named, as it may to any thread after a process was suspended.
    _, other_thread, *_ = sorted(map(int, os.listdir(f"/proc/{server.popen.pid}/task")))
    os.kill(other_thread, signal.SIGTERM)
    assert server.popen.wait(30) == 0


def test_under_nohup_a_closed_terminal_stops_nothing(home, tmp_path):
    server = home.serve(tmp_path, "--store", "s", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    server.popen.send_signal(signal.SIGHUP)
    (tmp_path / "a.md").write_text("still watched")
    eventually(lambda: server.api("s").read("a.md") == "still watched")


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_command_that_is_ended_while_its_database_starts_stops_it(home, number):
    # It would wait for the password for ever.
    command = Process(home, "user", "create", "ada", stdin=subprocess.PIPE)
    eventually(home.postmaster, pause=0.005)
    assert command.stop(number) == 128 + number
    assert home.postmaster() is None
    assert "Traceback" not in command.output
    command.popen.stdin.close()


def test_a_second_signal_ends_a_server_that_is_stuck_and_stops_its_database(home, tmp_path):
    first = home.serve("--no-sample", "--only", "web")
    with connect_to(home) as database:
        hold(database, LockSpace.STORES)
        stuck = home.serve(tmp_path, wait=False)
        eventually(lambda: count_lock_waits(database))
        first.stop()
        eventually(lambda: stuck.popen.send_signal(signal.SIGINT) or stuck.popen.poll(), pause=0.6)
    assert stuck.popen.returncode == 130
    assert home.postmaster() is None


def test_the_database_is_restarted_after_a_sigterm(home, tmp_path):
    api = home.serve(tmp_path, "--store", "s").api("s")
    api.put("a.md", "kept")
    old = home.postmaster()
    old.terminate()
    eventually(lambda: home.postmaster() not in (None, old))
    eventually(lambda: api.read("a.md") == "kept")
    assert home.run("show", "a.md").stdout == "kept"


def test_the_health_check_passes_as_soon_as_ready_is_printed(home):
    home.serve("--no-sample", "--only", "web")
    with connect_to(home) as database:
        # This holds the second server up just after that line, where it makes the owner's link.
        hold(database, LockSpace.USERS)
        address = home.serve("--no-sample", wait=False).wait_for(r"ready at (\S+)").group(1)
        assert httpx.get(f"{address}/healthz", trust_env=False).status_code == 200
