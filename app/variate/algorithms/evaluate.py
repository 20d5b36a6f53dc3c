"""Turns a distribution and an operation's arguments into a job. Library and service share these."""

import operator
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from variate.core.formulas import POINTS, QUANTILES, STATISTICS
from variate.core.hints import operation_hint
from variate.numerics.arithmetic.array import Array, Mask, any_of
from variate.numerics.arithmetic.branching import where
from variate.numerics.arithmetic.dual import ONE, Dual, primal, tangents
from variate.numerics.arithmetic.extended_range import Kernel
from variate.runtime.errors import InvalidInput, shortened, suggestion
from variate.runtime.job import Job
from variate.runtime.rules import Rule, enforce
from variate.runtime.tensors import Tensor, Uniforms, as_tensor
from variate.runtime.tiles import broadcast

if TYPE_CHECKING:
    from variate.distribution import Distribution

# The inputs to differentiate in. `None` is all that can be.
Wrt = Sequence[str] | None

# Every language holds the integers below this exactly.
SEED_LIMIT = 2**53
GRADIENT_PREFIX = "d_"

# Only compositions have more slopes than this, and each of their parts carries just its own.
_MOST_PASSES = 16
_OUTPUTS = POINTS + QUANTILES + STATISTICS
# NaN passes: it gives NaN.
IS_PROBABILITY = Rule(
    ("value",), lambda p: (p >= 0) & (p <= 1) | (p != p), "must be between 0 and 1", True
)


def evaluation(
    distribution: "Distribution", outputs: Sequence[str], value: Any = None, *, wrt: Wrt = ()
) -> Job:
    """Statistics, with points or with quantiles. Only a single output can have gradients."""
    points, quantiles = _kinds_among(outputs)
    outputs = list(dict.fromkeys(outputs))
    if "mode" in outputs:
        distribution._check_has_mode()
    inputs = dict(distribution._inputs)
    unchecked = distribution._unchecked
    if value is not None:
        inputs["value"] = as_tensor("value", value)
    elif points or quantiles:
        raise InvalidInput(("value",), "is required")
    if quantiles and distribution.validate_args:
        enforce([IS_PROBABILITY], inputs)
    elif quantiles:
        unchecked = [*unchecked, IS_PROBABILITY]

    def kernel(block: dict[str, Array]) -> list[Array]:
        formulas = distribution._bind({path: block[path] for path in distribution._inputs})
        at = formulas._at_point if points else formulas._at_level
        return [
            getattr(formulas, f"_{name}")() if name in STATISTICS else at(name, block["value"])
            for name in outputs
        ]

    identity = distribution._structure(), value is None, *outputs
    cost = sum(map(distribution._cost, outputs))
    job = Job(kernel, identity, inputs, shape_of(inputs), outputs, cost, unchecked)
    if wrt == ():
        return job
    slopes = distribution._differentiable()
    slopes += ["value"] * (value is not None and not distribution.discrete)
    no_slope = np.isnan if points or quantiles else diverges
    return differentiated(job, chosen(wrt, slopes, inputs), no_slope)


def single(operation: str) -> Callable[..., Job]:
    """What makes the job of one statistic, point operation or quantile."""

    def job(distribution: "Distribution", value: Any = None, *, wrt: Wrt = ()) -> Job:
        return evaluation(distribution, [operation], value, wrt=wrt)

    return job


def sampling(
    distribution: "Distribution",
    sample_shape: int | Sequence[int] = (),
    *,
    seed: int | None = None,
    offset: int = 0,
    wrt: Wrt = (),
) -> Job:
    """Draws of shape `sample_shape + batch_shape`, from draw number `offset` of the seed on."""
    lengths = [sample_shape] if isinstance(sample_shape, int | np.integer) else sample_shape
    counts = [_counter(length, "sample_shape", axis) for axis, length in enumerate(lengths)]
    shape = (*counts, *distribution.batch_shape)
    seed = fresh_seed() if seed is None else _counter(seed, "seed")
    offset = _counter(offset, "offset")
    lanes = {f"lane {lane}": Uniforms(shape, seed, lane, offset) for lane in distribution._lanes()}
    if distribution.discrete and (wrt is None or wrt):
        raise InvalidInput(("distribution",), "is discrete, so its draws have no derivatives")

    def kernel(block: dict[str, Array]) -> list[Array]:
        formulas = distribution._bind({path: block[path] for path in distribution._inputs})
        return [formulas._sample([block[lane] for lane in lanes])]

    inputs = {**distribution._inputs, **lanes}
    # The slope of a draw comes from that of the CDF.
    cost = max(map(distribution._cost, ["sample"] if wrt == () else ["sample", "cdf"]))
    job = Job(
        kernel,
        (distribution._structure(), "sample"),
        inputs,
        shape,
        ["sample"],
        cost,
        distribution._unchecked,
    )
    if wrt == ():
        return job
    slopes = distribution._differentiable_in_draws(wrt)
    return differentiated(job, chosen(wrt, slopes, distribution._inputs))


def fresh_seed() -> int:
    return secrets.randbelow(SEED_LIMIT)


def chosen(wrt: Wrt, differentiable: Sequence[str], inputs: Mapping[str, Tensor]) -> Sequence[str]:
    """The inputs that `wrt` asks for, each once."""
    if wrt is None:
        return differentiable
    names = [wrt] if isinstance(wrt, str) else wrt
    for position, name in enumerate(names):
        if name not in differentiable:
            why = (
                "and no derivative exists in that input"
                if name in inputs
                else f"which is not an input: {suggestion(name, differentiable)}"
            )
            raise InvalidInput(("wrt", position), f"names {shortened(name)!r}, {why}")
    return list(dict.fromkeys(names))


def differentiated(
    job: Job, wrt: Sequence[str], no_slope: Callable[[Array], Mask] = np.isnan
) -> Job:
    """The job of one output with its derivatives. They are NaN where `no_slope` of the output."""
    if not wrt:
        return job
    values_only: Kernel = job.kernel

    def kernel(block: dict[str, Array]) -> list[Array]:
        (result,) = values_only(block | {name: Dual(block[name], {name: ONE}) for name in wrt})
        slopes = [tangents(result).get(name, 0.0) for name in wrt]
        if any_of(undefined := no_slope(primal(result))):
            slopes = [where(undefined, np.nan, slope) for slope in slopes]
        return [primal(result), *slopes]

    outputs = [*job.outputs, *(GRADIENT_PREFIX + name for name in wrt)]
    identity, cost = (job.identity, *wrt), job.cost * min(len(outputs), _MOST_PASSES)
    return Job(kernel, identity, job.inputs, job.shape, outputs, cost, job.unchecked)


def _kinds_among(outputs: Sequence[str]) -> tuple[bool, bool]:
    """Whether there are points among the outputs, and whether there are quantiles."""
    for position, name in enumerate(outputs):
        if name not in _OUTPUTS:
            hint = operation_hint(name, _OUTPUTS)
            detail = f"is {shortened(name)!r}, which is not an output: {hint}"
            raise InvalidInput(("outputs", position), detail)
    if not outputs:
        raise InvalidInput(("outputs",), "must name at least one output")
    asked = set(outputs)
    points, quantiles = not asked.isdisjoint(POINTS), not asked.isdisjoint(QUANTILES)
    if points and quantiles:
        detail = "cannot mix points and quantiles: value is either a point or a probability"
        raise InvalidInput(("outputs",), detail)
    return points, quantiles


def shape_of(inputs: Mapping[str, Tensor]) -> tuple[int, ...]:
    return broadcast({name: tensor.shape for name, tensor in inputs.items()})


def diverges(statistic: Array) -> Mask:
    return ~np.isfinite(statistic)


def _counter(number: Any, *path: str | int) -> int:
    if isinstance(number, int | np.integer) and 0 <= number < SEED_LIMIT:
        return operator.index(number)
    raise InvalidInput(path, "must be an integer from 0 to 2^53 - 1")
