"""Sets up the interpreter for a service or command that moves large arrays between threads."""

import atexit
import ctypes
import gc
import os
import platform
import sys

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_process() -> None:
    # Its threads spin for a while once numpy is imported, and no matrix here is large.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The default of 5 ms would let a busy query delay each of the loop's system calls by that much.
    sys.setswitchinterval(0.001)
    # Facts hold no cycles, and a burst makes tens of thousands that are soon gone.
    gc.set_threshold(100_000)
    # The collections at exit would only walk through every module.
    atexit.register(gc.freeze)
    if _GLIBC:
        # Otherwise what one thread frees is of no use to another, and goes back to the kernel only to
        # be asked for again with the next query.
        _GLIBC.mallopt(_ARENA_MAX, 1)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 30 << 20)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 256 << 20)


def return_free_memory() -> None:
    """Otherwise the process would stay as large as its largest query or backlog made it."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
