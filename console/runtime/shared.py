"""What the supervisor hands to its children. A child imports this module before Django is set up."""

import ctypes
import multiprocessing
import socket
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

from console.runtime.listener import Listener


@dataclass(frozen=True)
class WebResources:
    """What the web workers share. The supervisor keeps it all open, so that it outlasts a worker that dies."""

    listener: Listener
    metrics_folder: Path
    waiting_clients: "ctypes.Array[ctypes.c_int]"
    """The number of clients that wait on the feed, in each worker."""


@dataclass(frozen=True)
class Shared:
    """What all children of one supervisor share."""

    web: WebResources | None
    """None if the server does not have the part `web`."""
    lifeline: tuple[Connection, Connection] = field(default_factory=lambda: multiprocessing.Pipe(duplex=False))
    """The two ends of a pipe. Only the supervisor keeps the second open, so the first closes when it dies."""
    embedder_calls: tuple[socket.socket, socket.socket] = field(
        default_factory=lambda: socket.socketpair(type=socket.SOCK_DGRAM)
    )
    """The sockets through which the web workers reach the embedding model: theirs, and the background process's."""
    reranker_calls: tuple[socket.socket, socket.socket] = field(
        default_factory=lambda: socket.socketpair(type=socket.SOCK_DGRAM)
    )
    """The sockets through which the web workers reach the reranker: theirs, and the background process's."""
    is_ready: ctypes.c_bool = field(default_factory=lambda: multiprocessing.RawValue(ctypes.c_bool))
    """Set by the background process when the stores have had their first scans, and all its jobs have started."""
