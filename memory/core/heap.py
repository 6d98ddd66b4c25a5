"""Limits the memory that glibc's allocator keeps after it is freed. With another C library, it does nothing."""

import ctypes

_libc = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def use_one_malloc_arena() -> None:
    """Make all threads share one malloc arena, so that each does not keep its own freed memory. Call it at start-up."""
    if hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_ARENA_MAX, 1)


def malloc_trim() -> None:
    """Return freed memory to the operating system. Call it after work that used a lot."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
