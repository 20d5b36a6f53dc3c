"""The GPU against our own CPU path and against torch on CUDA, host array to host array."""

from contextlib import suppress
from functools import cache, partial

import numpy as np
import torch

from benchmarks.cases import RNG, Case, cases
from benchmarks.peers import with_torch
from benchmarks.suites.library import compute
from benchmarks.timing import OURS, Row, against_fastest, agrees, best_times
from variate import FAMILIES, set_backend
from variate.core.operations import QUANTILES
from variate.runtime.backends import selection as backend

SIZES = (10**7, 2 * 10**7)
LADDER = [2**power for power in range(16, 26)]
_EXPENSIVE_FAMILIES = ("gamma", "beta", "student_t")
_OPERATIONS = ("log_prob", "cdf", "icdf", "sample")


def against_cpu(only="", share=1.0):
    for case in cases(
        SIZES, families=_EXPENSIVE_FAMILIES, operations=QUANTILES, only=only, share=share
    ):
        yield _against_numpy("GPU quantiles", str(case), case.size, partial(compute, case))
    for name in _EXPENSIVE_FAMILIES:
        label = f"{name} fit, {SIZES[0]:,}"
        if all(word in label for word in only.split()) and RNG.random() < share:
            parameters = Case(name, "fit", False, False, SIZES[0]).filled().inputs
            data = FAMILIES[name](**parameters).sample(SIZES[0])
            # Under `cupy`, as `auto` leaves these to the host's compiled loops.
            yield _against_numpy("GPU fits", label, data.size, partial(_fit, name, data), None)


def against_torch(**choice):
    for case in cases(SIZES, families=FAMILIES, operations=_OPERATIONS, **choice):
        if (function := with_torch.function(case)) is None:
            continue
        contenders = {OURS: _on(backend.GPU_FROM, partial(compute, case))}
        contenders["torch"] = partial(_on_cuda, function, case.inputs)
        # torch may have the method, but not for this family or not its derivative.
        with suppress(NotImplementedError, RuntimeError, ValueError, TypeError):
            if not agrees(case, contenders[OURS](), contenders["torch"]()):
                continue
            yield against_fastest("GPU and torch", str(case), case.size, best_times(contenders))


def auto(**choice):
    """Just past the threshold, where `auto` has the least to gain."""
    sizes = (backend.GPU_FROM, 1.5 * backend.GPU_FROM)
    for case in cases(sizes, families=FAMILIES, operations=_OPERATIONS, **choice):
        yield _against_numpy("GPU auto", str(case), case.size, partial(compute, case))


def threshold(**choice):
    """The size from which the GPU always wins. The largest of them is what `GPU_FROM` should be."""
    for kind in cases((1, 1), families=_EXPENSIVE_FAMILIES, operations=("cdf", "icdf"), **choice):
        least = np.inf
        for size in reversed(LADDER):
            case = Case(kind.family, kind.operation, kind.gradient, kind.per_row, size).filled()
            if _against_numpy("", "", size, partial(compute, case), LADDER[0]).ratio < 1:
                break
            least = size
        figures = f"wins from {least:,}", f"used from {backend.GPU_FROM:,}"
        label = str(kind).rpartition(",")[0]
        yield Row("GPU threshold", label, *figures, max(backend.GPU_FROM / least, 1e-9))


def _against_numpy(line, label, size, work, least_size=backend.GPU_FROM):
    contenders = {OURS: _on(least_size, work), "numpy": work}
    for contender in contenders.values():
        contender()
    return against_fastest(line, label, size, best_times(contenders))


@cache
def _gpu():
    set_backend("cupy")
    gpu, backend.gpu = backend.gpu, None
    return gpu


def _on(least_size, work):
    """`work` under `auto` with this threshold, or without one under `cupy`."""
    gpu = _gpu()

    def contender():
        backend.gpu, gpu.least_size = gpu, least_size
        try:
            outcome = work()
            assert backend.gpu, "The GPU failed"
            return outcome
        finally:
            backend.gpu = None

    return contender


def _fit(name, data):
    return FAMILIES[name].fit(data).standard_error


def _on_cuda(function, inputs):
    tensors = {name: torch.as_tensor(x, dtype=float, device="cuda") for name, x in inputs.items()}
    return [result.cpu().numpy() for result in function(**tensors)]
