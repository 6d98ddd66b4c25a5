"""Timing one request or one command, with as little as possible around it."""

import http.client
import json
import os
import subprocess
import time
from urllib.parse import urlencode, urlsplit

_GIT_SETTINGS = {"core.fsync": "committed", "gc.auto": "0", "user.name": "bench", "user.email": "bench@example.invalid"}

# The server may have closed a connection that has been idle for longer.
_IDLE_SECONDS = 10


def milliseconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return (time.perf_counter() - started) * 1000


class Connection:
    """One kept-alive connection to a store. Without `keep_alive`, each request opens its own, as a hook does."""

    def __init__(self, server, store, keep_alive=True):
        self._keep_alive, self._used_at = keep_alive, 0
        self._http = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=3600)
        self._base = f"/api/v1/stores/{store}"
        self._headers = {"Authorization": f"Bearer {server.home.token}", "Content-Type": "application/json"}
        self.embedding_milliseconds = 0.0

    def get(self, route, **query):
        return self._send("GET", f"{route}?{urlencode({k: v for k, v in query.items() if v is not None})}")

    def post(self, route, **body):
        return self._send("POST", route, json.dumps(body).encode())

    def put(self, path, text):
        return self.post("/batches", changes=[{"op": "put", "path": path, "text": text}])["data_version"]

    def _send(self, method, route, body=None):
        if time.monotonic() - self._used_at > _IDLE_SECONDS:
            self._http.close()
        self._http.request(method, self._base + route, body, self._headers)
        response = self._http.getresponse()
        content = response.read()
        self._used_at = time.monotonic()
        if not self._keep_alive:
            self._http.close()
        assert response.status == 200, content
        self.embedding_milliseconds = float(response.headers.get("Server-Timing", "=0").partition("=")[2])
        return json.loads(content)


class Git:
    def __init__(self, root):
        self.root = root
        self._environment = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
        self("init", "--quiet")
        for setting in _GIT_SETTINGS.items():
            self("config", *setting)

    def __call__(self, *arguments):
        return run("git", *arguments, cwd=self.root, env=self._environment)

    def commit(self, path):
        self("add", path)
        self("commit", "--quiet", "--message", "edit")

    def put(self, path, text):
        (self.root / path).write_text(text)
        self.commit(path)


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout.decode()
