"""Tunes a process that is there to serve. Importing or including the application does not."""

import gc
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable

from variate.service.transport.allocator import reuse_freed_memory

# How long the event loop may have to wait for a thread that holds the GIL.
_SWITCH_SECONDS = 0.001


def tune_process() -> Callable[[], None]:
    """Returns a function that undoes all but the allocator's part, for a test that goes on."""
    interval, was_frozen = sys.getswitchinterval(), gc.get_freeze_count()

    def undo() -> None:
        sys.setswitchinterval(interval)
        if not was_frozen:
            gc.unfreeze()

    reuse_freed_memory()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # A full collection of start-up's objects would hold up every request for 70 ms.
    gc.freeze()
    return undo


def end_with_supervisor() -> None:
    """Shut down as on SIGTERM if the supervisor is killed, so that the port is freed."""
    if (supervisor := multiprocessing.parent_process()) is None:
        return

    def wait() -> None:
        supervisor.join()
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=wait, name="variate-supervised", daemon=True).start()
