"""The job of seeded draws."""

import math
import operator
import secrets
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from variate.algorithms.differentiate import Wrt, chosen, differentiated
from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.core.multivariate import Multivariate, Stream
from variate.core.sobol_points import SobolPoints
from variate.numerics.arithmetic.array import Array
from variate.numerics.uniforms import uniforms
from variate.runtime.errors import InvalidInput
from variate.runtime.job import Job
from variate.runtime.plan import Draws
from variate.runtime.tensors import Tensor, Uniforms
from variate.runtime.tiles import Shape, Tile

Integer: TypeAlias = int | np.integer[Any]
Generator = Literal["random", "sobol"]

# Integers below this are exact as doubles, so clients in any language can hold a seed.
_SEED_BITS = 53
SEED_LIMIT = 2**_SEED_BITS
_LANE_WORDS = 2**63
_INTEGERS = (int, np.integer)


def sampling(
    batch: Batch[Formulas],
    sample_shape: Integer | Sequence[Integer] = (),
    *,
    seed: Integer | None = None,
    offset: Integer = 0,
    generator: Generator = "random",
    wrt: Wrt = (),
) -> Job:
    """Draws of shape `sample_shape + batch_shape`, from draw number `offset` of the seed on."""
    formulas = batch.formulas
    formulas.require("sample")
    counts, seed, offset = checked_draws(sample_shape, seed=seed, offset=offset)
    shape = counts + batch.shape
    if generator not in get_args(Generator):
        raise InvalidInput(("generator",), "must be 'random' or 'sobol'")
    if formulas.discrete and (wrt is None or wrt):
        raise InvalidInput(("distribution",), "is discrete, so its draws have no derivatives")
    is_sobol = generator == "sobol"
    points = SobolPoints(batch, counts, seed, offset) if is_sobol else None
    lanes: dict[str, Tensor] = (
        {"the levels": points} if points else _uniforms(formulas, shape, seed, offset)
    )

    def kernel(block: dict[str, Array]) -> list[Array]:
        bound, numbers = batch.bind(block), [block[lane] for lane in lanes]
        return [bound.from_levels(*numbers) if is_sobol else bound.sample(numbers)]

    inputs, outputs = {**batch.inputs, **lanes}, ["sample"]
    # The derivative of a draw comes from that of the CDF.
    cost = max(map(formulas.cost, outputs if wrt == () else ["sample", "cdf"]))
    identity, events = (formulas.structure(), "sample", is_sobol), batch.output_events(outputs)
    job = Job(
        kernel, identity, inputs, shape, outputs, cost, batch.unchecked, events, batch.has_tables
    )
    job = batch.adapted(job, outputs)
    if points:
        job.cost += points.cost
    elif wrt == () or not formulas.may_have_gaps():
        # A plan makes only random uniforms, and across a gap the numbers decide which derivatives
        # a draw has.
        job.rules = batch.rules
    if wrt == ():
        return job
    offered = formulas.differentiable_in_draws([wrt] if isinstance(wrt, str) else wrt or ())
    return differentiated(job, chosen(wrt, offered, batch.inputs))


def _uniforms(formulas: Formulas, shape: Shape, seed: int, offset: int) -> dict[str, Tensor]:
    """The inputs that hold the uniforms of the draws."""
    if not isinstance(formulas, Multivariate):
        return {f"lane {lane}": Uniforms(shape, seed, lane, offset) for lane in formulas.lanes()}
    return {f"lane {x.lane}": _EventUniforms(shape, seed, x, offset) for x in formulas.streams()}


class _EventUniforms(Tensor):
    """The uniforms of one stream, from draw number `offset` on, made as they are read."""

    def __init__(self, shape: Shape, seed: int, stream: Stream, offset: int) -> None:
        self.shape, self.event_shape = shape, stream.shape
        self._seed, self._lane, self._offset = seed, stream.lane, offset
        self._width = math.prod(stream.shape)
        if offset and (offset + self.size) * self._width >= _LANE_WORDS:
            detail = f"is too large: each draw takes {self._width} of a lane's 2^63 uniforms"
            raise InvalidInput(("offset",), detail)

    def read(self, tile: Tile) -> tuple[Array, None]:
        first, count = (self._offset + tile.start) * self._width, tile.size * self._width
        numbers = uniforms(self._seed, self._lane, first, count)
        return numbers.reshape(tile.size, *self.event_shape), None


def checked_draws(
    sample_shape: Integer | Sequence[Integer] = (),
    *,
    seed: Integer | None = None,
    offset: Integer = 0,
) -> Draws:
    """The arguments that say which draws are wanted, validated, and with a seed for None."""
    if isinstance(sample_shape, _INTEGERS):
        counts: Shape = (_checked_integer(sample_shape, "sample_shape", 0),)
    elif np.iterable(sample_shape):
        counts = tuple([_checked_integer(n, "sample_shape", i) for i, n in enumerate(sample_shape)])
    else:
        raise InvalidInput(("sample_shape",), "must be an integer or a sequence of integers")
    seed = fresh_seed() if seed is None else _checked_integer(seed, "seed")
    return counts, seed, _checked_integer(offset, "offset")


def fresh_seed() -> int:
    return secrets.randbits(_SEED_BITS)


def _checked_integer(number: Any, *path: str | int) -> int:
    if isinstance(number, _INTEGERS) and 0 <= number < SEED_LIMIT:
        return operator.index(number)
    raise InvalidInput(path, "must be an integer from 0 to 2^53 - 1")
