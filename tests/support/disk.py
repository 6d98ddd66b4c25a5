"""A disk with a write cache that a power cut empties, served to qemu as a network block device (NBD).

With a plain image file, killing qemu would lose only the guest's page cache: whatever the guest had handed to the disk
would survive in the host's cache, flushed or not.
"""

import mmap
import random
import socket
import struct
import threading
from contextlib import suppress

_GREETING = struct.Struct(">8sQQI124x")
_REQUEST = struct.Struct(">6xHQQI")
_REPLY = struct.Struct(">IIQ")
_OLD_STYLE_MAGIC, _REPLY_MAGIC = 0x00420281861253, 0x67446698
_HAS_FLAGS, _ACCEPTS_FLUSH = 1, 4
_READ, _WRITE, _FLUSH = 0, 1, 3
_BLOCK_BYTES = 4096


class Disk:
    """An image file that gets a write only when the guest flushes. Give `socket` to qemu."""

    def __init__(self, image):
        with image.open("r+b") as file:
            self._durable = mmap.mmap(file.fileno(), 0)
            self._visible = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        self._unflushed, self._flushes_left = [], None
        self._connection, self.socket = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        with suppress(ConnectionError), self._connection.makefile("rb") as requests:
            flags = _HAS_FLAGS | _ACCEPTS_FLUSH
            self._connection.sendall(_GREETING.pack(b"NBDMAGIC", _OLD_STYLE_MAGIC, len(self._durable), flags))
            while len(header := requests.read(_REQUEST.size)) == _REQUEST.size:
                command, handle, offset, size = _REQUEST.unpack(header)
                if command == _WRITE:
                    self._write(offset, requests.read(size))
                elif command == _FLUSH and not self._flush():
                    return
                data = self._visible[offset : offset + size] if command == _READ else b""
                self._connection.sendall(_REPLY.pack(_REPLY_MAGIC, 0, handle) + data)

    def _write(self, offset, data):
        self._visible[offset : offset + len(data)] = data
        for start in range(0, len(data), _BLOCK_BYTES):
            self._unflushed.append((offset + start, data[start : start + _BLOCK_BYTES]))

    def _flush(self):
        """Make the cached writes durable. Return False instead if the disk is to stop at this flush."""
        if self._flushes_left == 0:
            return False
        if self._flushes_left:
            self._flushes_left -= 1
        self._persist(self._unflushed)
        self._unflushed = []
        return True

    def _persist(self, blocks):
        for offset, data in blocks:
            self._durable[offset : offset + len(data)] = data

    def stop_after(self, flushes, seconds):
        """Carry out that many more flushes, and answer nothing from the next one on. Wait for that, up to `seconds`."""
        self._flushes_left = flushes
        self._thread.join(seconds)

    def lose_power(self, kept_share):
        """Keep a random share of the unflushed blocks, and return how many are lost. qemu must be dead."""
        self.socket.close()
        self._thread.join()
        kept = [block for block in self._unflushed if random.random() < kept_share]
        self._persist(kept)
        for resource in (self._connection, self._visible, self._durable):
            resource.close()
        return len(self._unflushed) - len(kept)
