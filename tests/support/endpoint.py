"""Embeddings and chat endpoints in OpenAI's shape, on loopback ports."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

import numpy as np


class WordVectors:
    """A stand-in for a model: texts that share words are near. Like real vectors, they span few directions."""

    def __init__(self, dimensions=384, seed=0, directions=24):
        random = np.random.default_rng(seed)
        self._words = random.standard_normal((4096, directions), np.float32)
        self._spread = np.linalg.qr(random.standard_normal((max(dimensions, directions), directions)))[0][:dimensions].T

    def __call__(self, texts):
        words = (
            [crc32(word.encode()) % 4096 for word in set(re.findall(r"\w+", text.lower()))] or [0] for text in texts
        )
        vectors = np.array([self._words[keys].sum(axis=0) for keys in words]) @ self._spread
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


class JsonServer:
    """An HTTP server that answers each POST with its subclass's `answer`.

    `headers` go with every answer. By default they ask for a retry at once, so that no test waits for one.
    """

    def __init__(self):
        self.requests, self.headers = [], {"Retry-After-Ms": 1}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.endpoint = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class ChatEndpoint(JsonServer):
    """A chat endpoint whose answers come from `reply`, which gets the data of each question.

    `reply` returns what the model says (an object or a string), a status, the bytes of a body, or (status, body).
    """

    def __init__(self):
        super().__init__()
        self.reply = lambda question: {"decision": "unsure", "reason": "No reply was set."}
        self.variables = {"PASTVIEW_CHAT_URL": self.url, "PASTVIEW_CHAT_MODEL": "judge"}

    @property
    def questions(self):
        return [json.loads(request["messages"][-1]["content"]) for request in self.requests]

    def answer(self, request):
        self.requests.append(request)
        reply = self.reply(json.loads(request["messages"][-1]["content"]))
        if isinstance(reply, int):
            return reply, b'{"error": {"message": "refused"}}'
        if isinstance(reply, tuple):
            return reply
        if isinstance(reply, bytes):
            return 200, reply
        message = {"role": "assistant", "content": reply if isinstance(reply, str) else json.dumps(reply)}
        return 200, json.dumps({"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}).encode()


class Endpoint(JsonServer):
    """An embeddings endpoint. `interfere` gets each request's texts, and may return a status or a body instead."""

    def __init__(self, encode):
        super().__init__()
        self.encode, self.interfere = encode, lambda texts: None
        self.variables = {"PASTVIEW_EMBEDDER": "openai", "PASTVIEW_EMBEDDING_URL": self.url}

    @property
    def texts(self):
        return [text for request in self.requests for text in request["input"]]

    def answer(self, request):
        self.requests.append(request)
        if isinstance(fault := self.interfere(request["input"]), int):
            return fault, b'{"error": {"message": "refused"}}'
        if fault is not None:
            return 200, fault
        data = [{"index": index, "embedding": v.tolist()} for index, v in enumerate(self.encode(request["input"]))]
        # Only the indexes tell the order.
        return 200, json.dumps({"data": data[::-1]}).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = {"authorization": self.headers["Authorization"], "headers": headers, "target": self.path}
        status, body = self.server.endpoint.answer(request | sent)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(body),
                **self.server.endpoint.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
