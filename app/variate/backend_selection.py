"""Chooses the backend, and trusts a GPU only once it has agreed with NumPy."""

import logging
from importlib.util import find_spec
from typing import get_args

import numpy as np

from variate.families.continuous.beta import Beta
from variate.families.continuous.gamma import Gamma
from variate.families.continuous.normal import Normal
from variate.families.continuous.pareto import Pareto
from variate.families.discrete.poisson import Poisson
from variate.numerics.arithmetic.array import Array
from variate.runtime.backends import selection

_LOG = logging.getLogger("variate")
_TOLERANCE = 1e-11
_ADVICE = (
    "It needs an NVIDIA GPU, a driver for CUDA 13, and the gpu extra: pip install 'variate[gpu]'"
)


class NoGpu(RuntimeError):
    """The `cupy` backend was asked for, and no GPU works."""


def set_backend(choice: selection.Choice, *, gpu_from: int = selection.GPU_FROM) -> None:
    """Choose the backend: `numpy`, `cupy` or `auto`. Call this before any work starts.

    `auto` uses a GPU, if one works, for expensive operations on at least `gpu_from` elements.
    """
    if choice not in get_args(selection.Choice):
        raise ValueError(f"The backend must be auto, numpy or cupy, not {choice!r}")
    selection.gpu = None
    if choice == "numpy" or (choice == "auto" and not find_spec("cupy")):
        return
    try:
        _start_gpu(None if choice == "cupy" else gpu_from)
    except Exception as error:
        selection.gpu = None
        reason = f"{type(error).__name__}: {error}"
        if choice == "cupy":
            raise NoGpu(f"The cupy backend does not work here ({reason}). {_ADVICE}") from None
        _LOG.warning("No GPU works (%s), so NumPy does all work", reason)


def _start_gpu(least_size: int | None) -> None:
    from variate.runtime.backends.gpu.device import Gpu

    gpu, expected = Gpu(None), _sample()
    selection.gpu = gpu
    for name, outputs in _sample().items():
        if not np.allclose(outputs, expected[name], _TOLERANCE, 0, equal_nan=True):
            raise ArithmeticError(f"the GPU and NumPy disagree on {name}")
    gpu.least_size = least_size


def _sample() -> dict[str, Array]:
    """Work that tests every GPU path: kernels, extended range, special functions and sums."""
    levels = np.array([0, 1e-300, 1e-20, 0.03, 0.4, 0.9, 1 - 1e-9, 1, np.nan])
    shapes = np.geomspace(0.2, 300, levels.size)
    gradients = {
        "Pareto's density": Pareto(1e-200, shapes).gradient("log_prob", 1 / (levels + 1e-250)),
        "the normal tail": Normal(0, 2).gradient("log_cdf", 10 - shapes),
        "gamma quantiles": Gamma(shapes, 2).gradient("icdf", levels),
    }
    return {
        name: [result, *derivatives.values()] for name, (result, derivatives) in gradients.items()
    } | {
        "beta tails": Beta(shapes, 3).sf(levels),
        "Poisson draws": Poisson(shapes).sample(4, seed=1),
        "a likelihood": Gamma.fit(shapes, fixed={"concentration": 2, "rate": 1}).log_likelihood,
    }
