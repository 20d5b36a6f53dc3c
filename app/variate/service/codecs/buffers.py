"""Makes `bytes` that are filled in place. ASGI takes nothing else, and a copy costs a pass."""

import ctypes
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

_new_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


def unfilled_bytes(size: int) -> bytes:
    """`bytes(size)` without the zeros, for a caller that overwrites all of it before any use."""
    unfilled: bytes = _new_bytes(None, size)
    return unfilled


def bytes_to_fill(size: int) -> tuple[bytes, NDArray[np.uint8]]:
    """`unfilled_bytes`, and an array that writes to them and keeps them alive."""
    unfilled = unfilled_bytes(size)
    interface = np.frombuffer(unfilled, np.uint8).__array_interface__
    interface["data"] = interface["data"][0], False
    return unfilled, np.asarray(SimpleNamespace(__array_interface__=interface, owner=unfilled))
