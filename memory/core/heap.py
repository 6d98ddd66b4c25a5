"""Keeping a long-running process small under glibc, whose allocator holds on to freed memory. Elsewhere, no effect."""

import ctypes

_libc = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def use_one_malloc_arena() -> None:
    """Otherwise each thread keeps what it once needed. Call it before any is started."""
    if hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_ARENA_MAX, 1)


def malloc_trim() -> None:
    """After work that needed much."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
