"""Has freed memory used again. Fresh pages cost more to fault in than a formula costs to run."""

import ctypes
import platform

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
# Larger buffers are mapped on their own, in huge pages, and go back to the system when freed.
LARGEST_REUSED = 8 * 2**20


def reuse_freed_memory() -> None:
    if platform.libc_ver()[0] != "glibc":
        return
    set_option = ctypes.CDLL(None).mallopt
    set_option(_M_MMAP_THRESHOLD, LARGEST_REUSED)
    set_option(_M_TRIM_THRESHOLD, 4 * LARGEST_REUSED)
    set_option(_M_TOP_PAD, 2 * LARGEST_REUSED)
    pa.set_memory_pool(pa.system_memory_pool())
