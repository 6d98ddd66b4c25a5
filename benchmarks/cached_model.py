"""The default embedding model, with its vectors kept between runs."""

import sqlite3
import threading
from hashlib import sha256

import numpy as np

_PROBE = "A vector of this sentence tells two implementations of a model apart."


class CachedModel:
    """An encoder whose vectors are cached in a folder, in one file for each implementation of the model."""

    def __init__(self, encoder, folder):
        self._encoder, self._lock = encoder, threading.Lock()
        self.fingerprint = sha256(self._encode(_PROBE).tobytes()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / f"benchmark-vectors-{self.fingerprint}.sqlite"
        self._cache = sqlite3.connect(file, timeout=60, check_same_thread=False, isolation_level=None)
        self._cache.execute("PRAGMA journal_mode = WAL")
        self._cache.execute("PRAGMA synchronous = NORMAL")
        self._cache.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")

    def __call__(self, texts):
        with self._lock:
            return [self._vector(text) for text in texts]

    def close(self):
        self._cache.close()

    def _vector(self, text):
        if row := self._cache.execute("SELECT vector FROM vectors WHERE text = ?", [text]).fetchone():
            return np.frombuffer(row[0], np.float32)
        vector = self._encode(text)
        self._cache.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [text, vector.tobytes()])
        return vector

    def _encode(self, text):
        return self._encoder.encode([text])[0]
