"""Chooses how to find the divergence between two distributions."""

from functools import partial
from math import inf, ulp
from typing import NamedTuple

import numpy as np

from variate.algorithms.divergence.across import ACROSS, cross_entropy
from variate.algorithms.divergence.integrated import integrated
from variate.algorithms.divergence.pair import Pair
from variate.algorithms.divergence.special_cases import as_member, common_family
from variate.algorithms.divergence.summed import summed
from variate.algorithms.divergence.within import WITHIN, Formula
from variate.composed.transformed import Transformed
from variate.distribution import FAMILIES, Distribution
from variate.families.continuous.pareto import Pareto
from variate.families.discrete.binomial import Binomial
from variate.numerics.arithmetic.array import Array, either
from variate.numerics.arithmetic.branching import branch, patch_rare
from variate.numerics.arithmetic.dual import primal, tangents, with_value

# A closed form that is a difference has lost too many digits below this share of its terms.
_CANCELLED = 2.0**-14
# Rough nanoseconds an element, of a closed form and of one that may have to give way.
_CLOSED_COST, _FALLIBLE_COST = 100, 2000
# Binomials give way whenever their numbers of trials differ.
_BINOMIAL_COST = 20_000
# Quadrature and summation cost about as much as this many log densities of each side.
_NODES = 20_000


class Method(NamedTuple):
    formula: Formula
    cost: int


def method_for(p: Distribution, q: Distribution) -> Method:
    """The formula is for the two distributions' formulas on one block."""
    formula, cost = _on_shared_support(p, q)
    if p.discrete:
        return Method(formula, cost)
    is_plain = p.family in FAMILIES and q.family in FAMILIES
    is_infinite = is_plain and _is_never_covered(type(p), type(q))
    return Method(partial(_unless_uncovered, formula), _CLOSED_COST if is_infinite else cost)


def _is_never_covered(p: type[Distribution], q: type[Distribution]) -> bool:
    """Whether p's support reaches beyond q's, whatever their parameters."""
    # A Pareto distribution starts above 0.
    least = ulp(0) if q is Pareto else q.bounds.lower
    ends = (p.bounds.lower, least), (q.bounds.upper, p.bounds.upper)
    fixed = [(a, b) for a, b in ends if not isinstance(a, str) and not isinstance(b, str)]
    return not p.bounds.text and any(a < b for a, b in fixed)


def _on_shared_support(p: Distribution, q: Distribution) -> Method:
    kinds = type(p), type(q)
    family = common_family(*kinds)
    numeric = partial(_numeric, path=_path(p, q, family))
    if family is Binomial:
        return Method(_as_members(family, partial(_binomials, numeric)), _BINOMIAL_COST)
    if family in WITHIN:
        return Method(_as_members(family, WITHIN[family]), _CLOSED_COST)
    if kinds in ACROSS:
        return Method(ACROSS[kinds], _CLOSED_COST)
    if p.family in FAMILIES and (crossed := cross_entropy(*kinds)):
        cost = _FALLIBLE_COST + p._cost("entropy") + p._cost("stddev")
        return Method(partial(_difference, crossed, numeric), cost)
    pieces = max(p._piece_count(), q._piece_count())
    cost = _NODES * pieces * (p._cost("log_prob") + q._cost("log_prob"))
    if isinstance(p, Transformed) and isinstance(q, Transformed) and _steps(p) == _steps(q):
        of_bases = method_for(p.base, q.base)
        is_fixed = len(p._inputs) == len(p.base._inputs)
        formula = partial(_mapped_alike, of_bases.formula, numeric)
        return Method(formula, of_bases.cost if is_fixed else cost)
    return Method(_as_members(family, numeric) if family else numeric, cost)


def _path(p: Distribution, q: Distribution, family: type[Distribution] | None) -> frozenset[str]:
    """The inputs that lead from p to q, if there is such a way."""
    if p._structure() == q._structure():
        return frozenset(p._differentiable())
    if not family or family not in FAMILIES.values() or family.discrete or family._alternatives:
        return frozenset()
    return frozenset(family.parameters)


def _as_members(family: type[Distribution], formula: Formula) -> Formula:
    return lambda p, q: formula(as_member(family, p), as_member(family, q))


def _unless_uncovered(formula: Formula, p: Distribution, q: Distribution) -> Array:
    inner, outer = p._support(), q._support()
    uncovered = (inner.lower < outer.lower) | (inner.upper > outer.upper)
    return branch(uncovered, lambda *_: inf, formula, p, q)


def _binomials(numeric: Formula, p: Binomial, q: Binomial) -> Array:
    matched = (p.total_count == q.total_count) & (p.total_count > 0)
    return patch_rare(WITHIN[Binomial](p, q), ~matched, numeric, p, q)


def _steps(whole: Transformed) -> list[type]:
    return [type(step) for step in whole.transforms]


def _mapped_alike(of_bases: Formula, numeric: Formula, p: Transformed, q: Transformed) -> Array:
    """One and the same map leaves the divergence as it is."""
    names = [name for name in p._block if name.startswith("transforms.")]

    def with_still_base(whole: Transformed) -> Transformed:
        return whole._bind({k: x if k in names else primal(x) for k, x in whole._block.items()})

    def unmapped(p: Transformed, q: Transformed) -> Array:
        result = of_bases(p.base, q.base)
        if not any(tangents(d._block[name]) for d in (p, q) for name in names):
            return result
        # A slope in one of the two maps parts them.
        return result + with_value(numeric(with_still_base(p), with_still_base(q)), 0.0)

    differ = either([np.False_, *(p._block[name] != q._block[name] for name in names)])
    return branch(differ, numeric, unmapped, p, q)


def _difference(crossed: Formula, numeric: Formula, p: Distribution, q: Distribution) -> Array:
    entropy = p._entropy()
    result = crossed(p, q) - entropy
    return patch_rare(result, result < _CANCELLED * (1 + abs(primal(entropy))), numeric, p, q)


def _numeric(p: Distribution, q: Distribution, path: frozenset[str]) -> Array:
    # Nodes far in a tail always leave the range of doubles, and are rescued one by one.
    with np.errstate(all="ignore"):
        result = (summed if p.discrete else integrated)(Pair.of(p, q, path))
    # Between equal distributions of two families, only rounding is left.
    return with_value(result, np.maximum(primal(result), 0.0))
