"""Makes malloc reuse freed memory. Faulting in fresh pages costs more than a formula does."""

import asyncio
import ctypes
import platform
from collections.abc import Callable

import psutil
import pyarrow as pa

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
# Larger buffers are mapped on their own, in huge pages, and go back to the system when freed.
LARGEST_REUSED = 8 * 2**20
_IS_GLIBC = platform.libc_ver()[0] == "glibc"
_TRIM_SECONDS = 1


def reuse_freed_memory() -> None:
    if not _IS_GLIBC:
        return
    set_option = ctypes.CDLL(None).mallopt
    set_option(_M_MMAP_THRESHOLD, LARGEST_REUSED)
    set_option(_M_TRIM_THRESHOLD, 4 * LARGEST_REUSED)
    set_option(_M_TOP_PAD, 2 * LARGEST_REUSED)
    pa.set_memory_pool(pa.system_memory_pool())


async def keep_resident_within(allowed: Callable[[], int]) -> None:
    """Trim the heap when it grows too large. Under load, fragmentation keeps malloc from it."""
    process = psutil.Process()
    while _IS_GLIBC:
        await asyncio.sleep(_TRIM_SECONDS)
        if process.memory_info().rss > allowed():
            await give_back_freed_memory()


async def give_back_freed_memory() -> None:
    if _IS_GLIBC:
        await asyncio.to_thread(ctypes.CDLL(None).malloc_trim, 0)
