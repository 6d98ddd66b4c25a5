"""The real `pastview` command, in processes of its own."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from console.database.embedded import EmbeddedServer
from tests.support.api import StoreApi

# CI points this at a wheel that is installed outside the checkout.
COMMAND = os.environ.get("PASTVIEW_TEST_COMMAND") or str(Path(sys.executable).with_name("pastview"))
UNSYNCED = ("fsync", "full_page_writes")
"""PostgreSQL's settings that only guard against a power cut."""


def find_browser():
    first = os.environ.get("PASTVIEW_TEST_BROWSER", "chromium-headless-shell")
    names = [first, "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def eventually(condition, seconds=60, pause=0.05):
    """Waits for a true value. The deadline only ends a test that has failed; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return value


def _written(file):
    file.seek(0)
    return file.read()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _without_database(processes):
    kept = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.name() != "postgres" and is_alive(process):
                kept.append(process)
    return kept


def _listens(process):
    """Return whether the process has a listening socket, or None if it has ended."""
    with suppress(psutil.NoSuchProcess):
        return any(socket.status == psutil.CONN_LISTEN for socket in process.net_connections())
    return None


def _signal_each(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Process:
    def __init__(self, home, *arguments, **options):
        self.home = home
        descriptor, name = tempfile.mkstemp(dir=home.path.parent)
        self._log = Path(name)
        self.popen = home.spawn(arguments, stdout=descriptor, stderr=descriptor, **options)
        os.close(descriptor)
        home.processes.append(self)

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        def printed():
            running = self.popen.poll() is None
            found = re.search(pattern, self.output)
            assert found or running, self.output
            return found

        return eventually(printed, 900)

    def stop(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        return self.popen.wait(60)


class Server(Process):
    def __init__(self, home, *arguments, port=0, **options):
        super().__init__(home, "serve", *arguments, "--port", port, **options)

    def ready(self):
        self.url = self.wait_for(r"ready at (\S+)").group(1)
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        eventually(lambda: self.http.get("/healthz").status_code == 200)
        return self

    def processes(self):
        """Return the supervisor and all its descendants, without the embedded database."""
        supervisor = psutil.Process(self.popen.pid)
        return [supervisor, *_without_database(supervisor.children(recursive=True))]

    def workers(self):
        return [child for child in self._children() if _listens(child)]

    def background(self):
        """Return the background process, or None while it is being restarted."""
        return next((child for child in self._children() if _listens(child) is False), None)

    def _children(self):
        return _without_database(psutil.Process(self.popen.pid).children())

    def stop(self, number=signal.SIGTERM):
        """Send a signal to the supervisor. SIGKILL goes to all processes of the server at once, as in a crash."""
        if number != signal.SIGKILL or self.popen.poll() is not None:
            return super().stop(number)
        processes = self.processes()
        _signal_each(processes, signal.SIGSTOP)
        _signal_each(processes, signal.SIGKILL)
        eventually(lambda: not any(map(is_alive, processes)), pause=0.005)
        return self.popen.wait(60)

    @contextmanager
    def suspended(self):
        processes = self.processes()
        _signal_each(processes, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal_each(processes, signal.SIGCONT)

    @property
    def setup_link(self):
        return self.wait_for(r"one-time link: (\S+)").group(1)

    def api(self, store):
        return StoreApi(self.http, store, self.home.token)


class Home:
    def __init__(self, path, fork_server=None, **variables):
        self.path, self.processes, self._token, self.fork_server = path, [], None, fork_server
        self.env = {**os.environ, "PASTVIEW_HOME": str(path), "PASTVIEW_EMBEDDER": "none", **variables}
        self.env.pop("DJANGO_SETTINGS_MODULE", None)
        self._synced = True

    def spawn(self, arguments, *, stdout, stderr, stdin=0, **options):
        command = [COMMAND, *map(str, arguments)]
        if self.fork_server and self.fork_server.can_start(self.env) and stdin != subprocess.PIPE and not options:
            return self.fork_server.start(command, self.env, [stdin, stdout, stderr], synced=self._synced)
        return subprocess.Popen(command, env=self.env, cwd="/", stdin=stdin, stdout=stdout, stderr=stderr, **options)

    def run(self, *arguments, status=0, typed=""):
        with ExitStack() as stack:
            stdin, stdout, stderr = (stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3))
            stdin.write(typed)
            stdin.seek(0)
            process = self.spawn(arguments, stdin=stdin.fileno(), stdout=stdout.fileno(), stderr=stderr.fileno())
            stack.callback(process.send_signal, signal.SIGKILL)
            result = subprocess.CompletedProcess(arguments, process.wait(300), _written(stdout), _written(stderr))
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    @property
    def token(self):
        self._token = self._token or self.run("token", "create", "tester", "--role", "owner").stdout.strip()
        return self._token

    def copy(self, other, *, synced):
        subprocess.run(["cp", "-a", other.path, self.path], check=True)
        if not synced:
            with (self.path / "database/postgresql.auto.conf").open("a") as settings:
                settings.writelines(f"{name} = off\n" for name in UNSYNCED)
        self._token, self._synced = other.token, synced

    def serve(self, *arguments, wait=True, **options):
        server = Server(self, *arguments, **options)
        return server.ready() if wait else server

    def start(self, *arguments):
        return Process(self, *arguments)

    def postmaster(self):
        return EmbeddedServer(self.path).postmaster()

    def close(self):
        for process in self.processes:
            if process.popen.poll() is None:
                process.stop()
        if postmaster := self.postmaster():
            postmaster.send_signal(signal.SIGINT)
            eventually(lambda: self.postmaster() is None)
