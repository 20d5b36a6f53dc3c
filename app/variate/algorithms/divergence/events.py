"""Chooses how to find the divergence where either side has a vector in it."""

from variate.algorithms.divergence.methods import method_for
from variate.algorithms.lifted import Lifted, applied
from variate.core.formulas import Formulas
from variate.core.multivariate import Multivariate, PairMethod
from variate.numerics.arithmetic.array import Array


def pair_method(p: Formulas, q: Formulas) -> PairMethod | None:
    """KL(p ‖ q) in a job of vectors: by p's closed form, or else as between any two numbers."""
    if (
        isinstance(p, Multivariate)
        and isinstance(q, Multivariate)
        and (closed := p.divergence_method(q))
    ):
        return closed
    first, second = Lifted.of(p), Lifted.of(q)
    if first is None or second is None or p.discrete != q.discrete:
        return None
    formula, cost = method_for(first.scalar, second.scalar)

    def divergence(p: Formulas, q: Formulas) -> Array:
        return applied(formula, [first.bind(p.block), second.bind(q.block)], (), "kl_divergence")

    tables = first.work("log_prob").plus(second.work("log_prob"))
    return divergence, tables._replace(cost=20 + cost)
