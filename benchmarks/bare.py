"""Runs `bare_app` under granian, with an embedded PostgreSQL of its own."""

import hashlib
import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil

from benchmarks.common import workplace
from benchmarks.synthetic_vectors import database
from tests.support.processes import eventually

_WORKERS, _THREADS_A_WORKER = 2, 2
_TOKEN = "bare"


@contextmanager
def bare_server(texts):
    """Yield a server that answers reads of these texts, by path, at the same address as Pastview."""
    with workplace(keep=False) as (_, home), database(home) as db:
        _fill(db, texts)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        options = f"--interface wsgi --workers {_WORKERS} --blocking-threads {_THREADS_A_WORKER} --log-level error"
        command = [sys.executable, "-m", "granian", *options.split(), "--port", str(port)]
        with subprocess.Popen(
            [*command, "benchmarks.bare_app:application"],
            cwd=Path(__file__).parents[1],
            env={**os.environ, "PGHOST": db.info.host},
            stdout=sys.stderr,
        ) as popen:
            try:
                url = f"http://127.0.0.1:{port}"
                eventually(lambda: _answers(url), pause=0.2)
                yield SimpleNamespace(
                    url=url, popen=popen, home=SimpleNamespace(token=_TOKEN, postmaster=home.postmaster)
                )
            finally:
                # Granian does not always end on SIGTERM after a pause, and there is no state to lose.
                for process in [*psutil.Process(popen.pid).children(recursive=True), popen]:
                    process.kill()


def _fill(db, texts):
    db.execute("CREATE TABLE token (digest text PRIMARY KEY, store int)")
    db.execute("CREATE TABLE memory (store int, path text, text text, PRIMARY KEY (store, path))")
    db.execute("INSERT INTO token VALUES (%s, 1)", [hashlib.sha256(f"Bearer {_TOKEN}".encode()).hexdigest()])
    with db.cursor().copy("COPY memory FROM STDIN") as rows:
        for path, text in texts.items():
            rows.write_row((1, path, text))
    db.execute("VACUUM ANALYZE")


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/api/v1/openapi.json", trust_env=False).is_success
