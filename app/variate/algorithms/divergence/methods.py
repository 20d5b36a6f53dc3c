"""Chooses how to find the divergence between two distributions, from what their families offer."""

from collections.abc import Collection
from functools import partial
from math import inf, nan

import numpy as np

from variate.algorithms.divergence.integrated import integrated
from variate.algorithms.divergence.pair import Pair, cost_of_nodes
from variate.algorithms.divergence.summed import summed
from variate.core.univariate import Method, PairFormula, Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import branch, patch_rare, where
from variate.numerics.arithmetic.dual import primal, with_value

# A cross entropy less an entropy has lost too many digits below this share of its terms.
_CANCELLED = 2.0**-14
# Rough nanoseconds an element of a closed form that may have to fall back on quadrature.
_COST_WITH_FALLBACK = 2000


def method_for(p: Univariate, q: Univariate) -> Method:
    """The method for any parameters. It looks only at the structure of p and q."""
    method = _on_shared_support(p, q)
    if p.discrete or (p.is_periodic and q.is_periodic):
        return method
    formula = partial(_unless_uncovered, method.formula)
    return Method(formula) if _is_never_covered(p, q) else Method(formula, method.cost)


def numerical_method(p: Univariate, q: Univariate, path: Collection[str] = ()) -> Method:
    """Quadrature or summation. `path` names the inputs that lead from p to q, as in `Pair`."""
    if p.structure() == q.structure():
        path = p.differentiable()
    cost = cost_of_nodes(p, q)
    return Method(partial(_numerical, path=frozenset(path)), cost)


def _on_shared_support(p: Univariate, q: Univariate) -> Method:
    family = _common_family(type(p), type(q))
    if family and family.provides("divergence"):
        method = Method(family.divergence)
        if family.provides("is_divergence_closed"):
            formula = partial(_closed_where_it_applies, numerical_method(p, q).formula)
            method = Method(formula, family.costs["kl_divergence"])
        return _in_family(family, method)
    if offered := p.divergence_to(q):
        return offered
    if not p.is_composed and (cross_entropy := q.cross_entropy_from(p)):
        formula = partial(
            _cross_entropy_less_entropy, cross_entropy, numerical_method(p, q).formula
        )
        return Method(formula, _COST_WITH_FALLBACK + p.cost("entropy") + p.cost("stddev"))
    if family is None or family.is_composed:
        return numerical_method(p, q)
    has_path = not (family.discrete or family.declaration.alternatives)
    return _in_family(
        family, numerical_method(p, q, family.declaration.parameters if has_path else ())
    )


def _common_family(p: type[Univariate], q: type[Univariate]) -> type[Univariate] | None:
    """Whichever of the two families includes the other."""
    for family, other in ((p, q), (q, p)):
        if issubclass(other, family) or other in family.special_cases():
            return family
    return None


def _in_family(family: type[Univariate], method: Method) -> Method:
    """The method, applied to p and q as members of a family that includes both."""
    conversions = family.special_cases()

    def as_member(formulas: Univariate) -> Univariate:
        convert = conversions.get(type(formulas))
        return convert(formulas) if convert else formulas

    return Method(lambda p, q: method.formula(as_member(p), as_member(q)), method.cost)


def _is_never_covered(p: Univariate, q: Univariate) -> bool:
    """Whether p's support reaches beyond q's, whatever their parameters."""
    if p.is_composed or q.is_composed or p.bounds.text:
        return False

    def passes(end: float | str, limit: float | str, outward: int) -> bool:
        if isinstance(end, str):
            return False
        if isinstance(limit, str):
            parameter = q.declaration.parameters.get(limit)
            return parameter is not None and not parameter.constraint.holds(end)
        return outward * end > outward * limit

    return passes(p.bounds.lower, q.bounds.lower, -1) or passes(p.bounds.upper, q.bounds.upper, 1)


def _unless_uncovered(formula: PairFormula, p: Univariate, q: Univariate) -> Array:
    inner, outer = p.support(), q.support()
    uncovered = (inner.lower < outer.lower) | (inner.upper > outer.upper)
    return branch(uncovered, lambda *_: inf, formula, p, q)


def _closed_where_it_applies(numerical: PairFormula, p: Univariate, q: Univariate) -> Array:
    return patch_rare(p.divergence(q), ~p.is_divergence_closed(q), numerical, p, q)


def _cross_entropy_less_entropy(
    cross_entropy: PairFormula, numerical: PairFormula, p: Univariate, q: Univariate
) -> Array:
    entropy = p.entropy()
    result = cross_entropy(p, q) - entropy
    return patch_rare(result, result < _CANCELLED * (1 + abs(primal(entropy))), numerical, p, q)


def _numerical(p: Univariate, q: Univariate, path: frozenset[str]) -> Array:
    # Nodes far in a tail always leave the range of doubles, and are recomputed one by one.
    with np.errstate(all="ignore"):
        result = (summed if p.discrete else integrated)(Pair.of(p, q, path))
    # Between equal distributions of two families, rounding may leave a tiny negative number.
    return with_value(result, where(result == -inf, nan, np.maximum(primal(result), 0.0)))
