"""Turns two batches into the job of their divergence."""

from typing import Any

from variate.algorithms.differentiate import Wrt, chosen, differentiated, diverges
from variate.algorithms.divergence.events import pair_method
from variate.algorithms.divergence.methods import method_for
from variate.core.batch import Batch
from variate.core.multivariate import Multivariate, PairMethod
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.runtime.errors import InvalidInput
from variate.runtime.events import EventJob
from variate.runtime.job import Job
from variate.runtime.tensors import shape_of


def divergence_job(p: Batch[Univariate], q: Batch[Univariate], *, wrt: Wrt = ()) -> Job:
    """KL(p ‖ q). The inputs are named by their paths, such as `p.loc`."""
    _check(p, q)
    work = None
    if any(isinstance(side.formulas, Multivariate) for side in (p, q)):
        formula, work = _closed_form(p, q)
        cost = work.cost
    else:
        formula, cost = method_for(p.formulas, q.formulas)

    def kernel(block: dict[str, Array]) -> list[Array]:
        return [formula(p.bind(block, "p."), q.bind(block, "q."))]

    sides = [("p.", p), ("q.", q)]
    inputs = {at + path: x for at, side in sides for path, x in side.inputs.items()}
    unchecked = [rule.under(at) for at, side in sides for rule in side.unchecked]
    identity = p.formulas.structure(), q.formulas.structure(), "kl_divergence"
    rules = [rule.under(at) for at, side in sides for rule in side.rules]
    job = Job(
        kernel, identity, inputs, shape_of(inputs), ["kl_divergence"], cost, unchecked, rules=rules
    )
    if work:
        job = EventJob.like(job, parameter_shape=job.shape, **work._asdict())
    offered = [at + path for at, side in sides for path in side.formulas.differentiable()]
    return differentiated(job, chosen(wrt, offered, inputs), diverges)


def _closed_form(p: Batch[Any], q: Batch[Any]) -> PairMethod:
    """The method for a pair with a multivariate side."""
    if p.event_shape != q.event_shape:
        detail = f"has events of shape {list(q.event_shape)}, and p of {list(p.event_shape)}"
        raise InvalidInput(("q",), detail)
    first, second = p.formulas, q.formulas
    if (method := pair_method(first, second)) is None:
        names = f"{first.declaration.name} to this {second.declaration.name}"
        raise InvalidInput(("q",), f"does not suit p: no closed form gives the KL from {names}")
    return method


def _check(p: Batch[Univariate], q: Batch[Univariate]) -> None:
    for name, side in (("p", p), ("q", q)):
        if not isinstance(side, Batch):
            raise InvalidInput((name,), "must be a distribution")
        try:
            side.formulas.require("kl_divergence")
        except InvalidInput as error:
            raise InvalidInput((name,), error.faults[0].detail) from None
    if p.formulas.discrete != q.formulas.discrete:
        of_p, of_q = ("discrete" if side.formulas.discrete else "continuous" for side in (p, q))
        detail = f"is {of_q} and p is {of_p}: a mass cannot be compared with a density"
        raise InvalidInput(("q",), detail)
