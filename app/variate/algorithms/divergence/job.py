"""Turns two distributions into the job of their divergence."""

import numpy as np

from variate.algorithms.divergence.methods import method_for
from variate.algorithms.evaluate import Wrt, chosen, differentiated
from variate.distribution import GRADIENT_JOBS, Distribution
from variate.numerics.arithmetic.array import Array
from variate.runtime.errors import InvalidInput
from variate.runtime.job import Job
from variate.runtime.tiles import broadcast


def kl_divergence(p: Distribution, q: Distribution) -> Array:
    """KL(p ‖ q) in nats, for each element of the two batches broadcast together.

    >>> from variate import Laplace, Normal
    >>> kl_divergence(Normal([0, 1], 1), Laplace(0, 1)).round(4)
    array([0.0721, 0.4408])
    """
    return Distribution.kl_divergence(p, q)


def divergence_job(p: Distribution, q: Distribution, *, wrt: Wrt = ()) -> Job:
    """KL(p ‖ q). The inputs are named by their paths, such as `p.loc`."""
    sides = {"p": p, "q": q}
    _check(sides)
    formula, cost = method_for(p, q)

    def kernel(block: dict[str, Array]) -> list[Array]:
        bound = (
            d._bind({path: block[f"{side}.{path}"] for path in d._inputs})
            for side, d in sides.items()
        )
        return [formula(*bound)]

    inputs = {f"{side}.{path}": x for side, d in sides.items() for path, x in d._inputs.items()}
    unchecked = [rule.under(f"{side}.") for side, d in sides.items() for rule in d._unchecked]
    shape = broadcast({name: tensor.shape for name, tensor in inputs.items()})
    identity = p._structure(), q._structure(), "kl_divergence"
    job = Job(kernel, identity, inputs, shape, ["kl_divergence"], cost, unchecked)
    slopes = [f"{side}.{path}" for side, d in sides.items() for path in d._differentiable()]
    return differentiated(job, chosen(wrt, slopes, inputs), lambda x: ~np.isfinite(x))


GRADIENT_JOBS["kl_divergence"] = divergence_job


def _check(sides: dict[str, Distribution]) -> None:
    for side, distribution in sides.items():
        if not isinstance(distribution, Distribution):
            raise InvalidInput((side,), "must be a distribution")
    if sides["p"].discrete != sides["q"].discrete:
        p, q = ("discrete" if d.discrete else "continuous" for d in sides.values())
        raise InvalidInput(("q",), f"is {q} and p is {p}: a mass cannot be compared with a density")
