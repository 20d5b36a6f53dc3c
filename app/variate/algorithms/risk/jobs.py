"""The jobs of the two operations."""

from collections.abc import Callable
from typing import Any

from variate.algorithms.differentiate import Wrt, chosen, differentiated, diverges
from variate.algorithms.evaluate import IS_PROBABILITY
from variate.algorithms.risk.measures import expected_shortfall, layer_mean
from variate.core.batch import Batch
from variate.core.multivariate import Multivariate
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.runtime.conversion import as_tensor
from variate.runtime.job import Job
from variate.runtime.rules import Rule
from variate.runtime.tensors import shape_of

# NaN passes: it gives NaN.
_IN_ORDER = Rule(
    ("exhaustion", "attachment"), lambda b, a: ~(b < a), "must not be less than attachment"
)


def layer_job(batch: Batch[Univariate], attachment: Any, exhaustion: Any, *, wrt: Wrt = ()) -> Job:
    ends = {"attachment": attachment, "exhaustion": exhaustion}
    return _job(batch, layer_mean, ends, _IN_ORDER, wrt)


def shortfall_job(batch: Batch[Univariate], value: Any, *, wrt: Wrt = ()) -> Job:
    return _job(batch, expected_shortfall, {"value": value}, IS_PROBABILITY, wrt)


def _job(
    batch: Batch[Any],
    formula: Callable[..., Array],
    arguments: dict[str, Any],
    rule: Rule,
    wrt: Wrt,
) -> Job:
    name, formulas = formula.__name__, batch.formulas
    formulas.require(name)
    inputs = {**batch.inputs, **{key: as_tensor(key, x) for key, x in arguments.items()}}
    shape, unchecked = shape_of(inputs), batch.check([rule], inputs)
    keys = list(arguments)

    if isinstance(formulas, Multivariate):
        # The shared algorithms run on scalar formulas, so such a family has its own.
        formula, cost = getattr(type(formulas), name), 1
    else:
        cost = formulas.cost_of_layer() + formulas.cost("icdf")

    def kernel(block: dict[str, Array]) -> list[Array]:
        return [formula(batch.bind(block), *map(block.get, keys))]

    identity, rules = (formulas.structure(), name), [*batch.rules, rule]
    job = Job(kernel, identity, inputs, shape, [name], cost, unchecked, rules=rules)
    job = batch.adapted(job, [name])
    return differentiated(job, chosen(wrt, [*formulas.differentiable(), *keys], inputs), diverges)
