"""Which backends are in use."""

from typing import Literal

from variate.runtime.backends.compiled import CompiledBackend
from variate.runtime.backends.interface import Accelerator, Backend
from variate.runtime.backends.numpy import NumpyBackend

Choice = Literal["auto", "numpy", "cupy"]

# The fewest elements for which `auto` turns to a GPU. It is an estimate, and was not measured.
GPU_FROM = 2**22

_ON_HOST = CompiledBackend(), NumpyBackend()

gpu: Accelerator | None = None


def backends() -> tuple[Backend, ...]:
    """In the order in which they are offered work. The last one takes all of it."""
    return _ON_HOST if gpu is None or gpu.is_broken else (gpu, *_ON_HOST)


def in_use() -> Choice:
    if gpu is None or gpu.is_broken:
        return "numpy"
    return "cupy" if gpu.least_size is None else "auto"


def device_name() -> str:
    return "cpu" if gpu is None or gpu.is_broken else gpu.name
