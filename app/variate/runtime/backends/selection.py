"""Where jobs run."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from variate.runtime.backends.gpu.device import Gpu

Choice = Literal["auto", "numpy", "cupy"]

# The fewest elements for which `auto` turns to a GPU. It is an estimate, and was not measured.
GPU_FROM = 2**22

# Without one, NumPy does everything.
gpu: "Gpu | None" = None


def in_use() -> Choice:
    if gpu is None:
        return "numpy"
    return "cupy" if gpu.least_size is None else "auto"


def device_name() -> str:
    return "cpu" if gpu is None else gpu.name
