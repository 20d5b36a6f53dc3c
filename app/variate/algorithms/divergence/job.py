"""Turns two batches into the job of their divergence."""

from variate.algorithms.differentiate import Wrt, chosen, differentiated, diverges
from variate.algorithms.divergence.methods import method_for
from variate.core.batch import Batch
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.runtime.errors import InvalidInput
from variate.runtime.job import Job
from variate.runtime.tensors import shape_of


def divergence_job(p: Batch[Univariate], q: Batch[Univariate], *, wrt: Wrt = ()) -> Job:
    """KL(p ‖ q). The inputs are named by their paths, such as `p.loc`."""
    _check(p, q)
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
    offered = [at + path for at, side in sides for path in side.formulas.differentiable()]
    return differentiated(job, chosen(wrt, offered, inputs), diverges)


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
