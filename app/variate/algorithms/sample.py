"""The job of seeded draws."""

import operator
import secrets
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from variate.algorithms.differentiate import Wrt, chosen, differentiated
from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.numerics.arithmetic.array import Array
from variate.runtime.errors import InvalidInput
from variate.runtime.job import Job
from variate.runtime.plan import Draws
from variate.runtime.tensors import Uniforms
from variate.runtime.tiles import Shape

Integer: TypeAlias = int | np.integer[Any]

# Integers below this are exact as doubles, so clients in any language can hold a seed.
_SEED_BITS = 53
SEED_LIMIT = 2**_SEED_BITS
_INTEGERS = (int, np.integer)


def sampling(
    batch: Batch[Formulas],
    sample_shape: Integer | Sequence[Integer] = (),
    *,
    seed: Integer | None = None,
    offset: Integer = 0,
    wrt: Wrt = (),
) -> Job:
    """Draws of shape `sample_shape + batch_shape`, from draw number `offset` of the seed on."""
    formulas = batch.formulas
    formulas.require("sample")
    counts, seed, offset = checked_draws(sample_shape, seed=seed, offset=offset)
    shape = counts + batch.shape
    lanes = {f"lane {lane}": Uniforms(shape, seed, lane, offset) for lane in formulas.lanes()}
    if formulas.discrete and (wrt is None or wrt):
        raise InvalidInput(("distribution",), "is discrete, so its draws have no derivatives")

    def kernel(block: dict[str, Array]) -> list[Array]:
        return [batch.bind(block).sample([block[lane] for lane in lanes])]

    inputs, outputs = {**batch.inputs, **lanes}, ["sample"]
    # The derivative of a draw comes from that of the CDF.
    cost = max(map(formulas.cost, outputs if wrt == () else ["sample", "cdf"]))
    identity, events = (formulas.structure(), "sample"), batch.output_events(outputs)
    job = Job(
        kernel, identity, inputs, shape, outputs, cost, batch.unchecked, events, batch.has_tables
    )
    if wrt == () or not formulas.may_have_gaps():
        # Across a gap, the numbers decide which derivatives a draw has.
        job.rules = batch.rules
    if wrt == ():
        return job
    offered = formulas.differentiable_in_draws([wrt] if isinstance(wrt, str) else wrt or ())
    return differentiated(job, chosen(wrt, offered, batch.inputs))


def checked_draws(
    sample_shape: Integer | Sequence[Integer] = (),
    *,
    seed: Integer | None = None,
    offset: Integer = 0,
) -> Draws:
    """The arguments that say which draws are wanted, validated, and with a seed for None."""
    if isinstance(sample_shape, _INTEGERS):
        counts: Shape = (_checked_integer(sample_shape, "sample_shape", 0),)
    else:
        counts = tuple([_checked_integer(n, "sample_shape", i) for i, n in enumerate(sample_shape)])
    seed = fresh_seed() if seed is None else _checked_integer(seed, "seed")
    return counts, seed, _checked_integer(offset, "offset")


def fresh_seed() -> int:
    return secrets.randbits(_SEED_BITS)


def _checked_integer(number: Any, *path: str | int) -> int:
    if isinstance(number, _INTEGERS) and 0 <= number < SEED_LIMIT:
        return operator.index(number)
    raise InvalidInput(path, "must be an integer from 0 to 2^53 - 1")
