"""Tunes a process that is there to serve. Importing or including the application does not."""

import gc
import sys

from variate.service.transport.allocator import reuse_freed_memory

# How long the event loop may have to wait for a thread that holds the GIL.
_SWITCH_SECONDS = 0.001


def tune_process() -> None:
    reuse_freed_memory()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # A full collection over what start-up made would hold up every request for 70 ms.
    gc.freeze()
