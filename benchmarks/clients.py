"""Many HTTP clients in one thread. They share the processor with the server, so they do as little as they can."""

import json
import re
import selectors
import socket
import time
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

_CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_SILENT_SECONDS = 120


class Request(NamedTuple):
    kind: str
    message: bytes
    """The request line, the headers and the body."""


class Answer(NamedTuple):
    request: Request
    status: int
    body: bytes
    milliseconds: float


class Requests:
    """Builds the requests to one store."""

    def __init__(self, server, store):
        self._base = f"/api/v1/stores/{store}"
        self._headers = f"Host: {urlsplit(server.url).netloc}\r\nAuthorization: Bearer {server.home.token}\r\n"

    def get(self, kind, route, **query):
        return Request(kind, f"GET {self._base}{route}?{urlencode(query)} HTTP/1.1\r\n{self._headers}\r\n".encode())

    def post(self, kind, route, **body):
        content = json.dumps(body)
        headers = f"{self._headers}Content-Type: application/json\r\nContent-Length: {len(content)}\r\n"
        return Request(kind, f"POST {self._base}{route} HTTP/1.1\r\n{headers}\r\n{content}".encode())


def sent_json(request):
    return json.loads(request.message.partition(b"\r\n\r\n")[2])


class Client:
    """A kept-alive connection that has at most one request under way."""

    def __init__(self, url, requests):
        address = urlsplit(url)
        self.socket = socket.create_connection((address.hostname, address.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._requests = requests

    def send(self):
        self._request, self._received, self._sent_at = next(self._requests), b"", time.perf_counter()
        self.socket.sendall(self._request.message)

    def receive(self):
        """Read what has arrived, and return the answer if it is complete."""
        arrived = self.socket.recv(1 << 16)
        assert arrived, f"The server closed the connection of a {self._request.kind}."
        self._received += arrived
        head, complete, rest = self._received.partition(b"\r\n\r\n")
        if not complete or (body := _whole_body(head, rest)) is None:
            return None
        return Answer(self._request, int(head[9:12]), body, (time.perf_counter() - self._sent_at) * 1000)


class Clients:
    """Clients that each send their next request as soon as they have an answer."""

    def __init__(self, url):
        self._url, self._selector = url, selectors.DefaultSelector()
        self.failures = []
        """The answers whose status was not 200. No method returns them."""

    def add(self, requests):
        """Connect a client, which takes its requests from this iterator, and return it."""
        client = Client(self._url, requests)
        self._selector.register(client.socket, selectors.EVENT_READ, client)
        client.send()
        return client

    def run_until(self, end):
        """Return the answers that arrive until this time of `time.perf_counter`."""
        answers = []
        while (seconds := end - time.perf_counter()) > 0:
            for key, _ in self._selector.select(seconds):
                if answer := key.data.receive():
                    (answers if answer.status == 200 else self.failures).append(answer)
                    key.data.send()
        return answers

    def finish(self, clients):
        """Return the last answers of these clients, and disconnect them. Other clients go on meanwhile."""
        answers, waiting = [], set(clients)
        while waiting:
            ready = self._selector.select(_SILENT_SECONDS)
            assert ready, f"{len(waiting)} clients got no answer."
            for key, _ in ready:
                if not (answer := key.data.receive()):
                    continue
                if answer.status != 200:
                    self.failures.append(answer)
                elif key.data in waiting:
                    answers.append(answer)
                if key.data in waiting:
                    waiting.remove(key.data)
                    self._selector.unregister(key.fileobj).fileobj.close()
                else:
                    key.data.send()
        return answers

    def close(self):
        for key in self._selector.get_map().values():
            key.fileobj.close()
        self._selector.close()


def _whole_body(head, rest):
    """Return the body of a response, or None if some of it has yet to arrive."""
    if length := _CONTENT_LENGTH.search(head):
        return rest if len(rest) >= int(length[1]) else None
    if not rest.endswith(b"0\r\n\r\n"):
        return None
    # The lines alternate between a chunk's size and its content, since JSON contains no raw carriage return.
    return b"".join(rest.split(b"\r\n")[1::2])
