"""Families that are special cases of others. Between the two, the wider one's method applies."""

from collections.abc import Callable
from typing import Any

import numpy as np

from variate.distribution import Distribution
from variate.families.continuous.asymmetric_laplace import AsymmetricLaplace
from variate.families.continuous.cauchy import Cauchy
from variate.families.continuous.chi2 import Chi2
from variate.families.continuous.exponential import Exponential
from variate.families.continuous.gamma import Gamma
from variate.families.continuous.generalized_extreme_value import GeneralizedExtremeValue
from variate.families.continuous.generalized_pareto import GeneralizedPareto
from variate.families.continuous.gumbel import Gumbel
from variate.families.continuous.laplace import Laplace
from variate.families.continuous.lomax import Lomax
from variate.families.continuous.pareto import Pareto
from variate.families.continuous.student_t import StudentT
from variate.families.continuous.weibull import Weibull
from variate.families.discrete.bernoulli import Bernoulli
from variate.families.discrete.binomial import Binomial
from variate.numerics.arithmetic.array import Array

_ZERO, _HALF, _ONE = np.float64(0), np.float64(0.5), np.float64(1)

# For a family and a wider one, the wider one's parameters.
_PARAMETERS: dict[tuple[type, type], Callable[[Any], dict[str, Array]]] = {
    (Bernoulli, Binomial): lambda d: d._block | {"total_count": _ONE},
    (Cauchy, StudentT): lambda d: d._block | {"df": _ONE},
    (Chi2, Gamma): lambda d: {"concentration": d.concentration, "rate": _HALF},
    (Exponential, Gamma): lambda d: {"concentration": _ONE, "rate": d.rate},
    (Exponential, GeneralizedPareto): lambda d: {
        "loc": _ZERO, "scale": 1 / d.rate, "concentration": _ZERO,
    },
    (Exponential, Weibull): lambda d: {"scale": 1 / d.rate, "concentration": _ONE},
    (Gumbel, GeneralizedExtremeValue): lambda d: d._block | {"concentration": _ZERO},
    (Laplace, AsymmetricLaplace): lambda d: d._block | {"asymmetry": _ONE},
    (Lomax, GeneralizedPareto): lambda d: {
        "loc": _ZERO, "scale": d.scale / d.alpha, "concentration": 1 / d.alpha,
    },
    (Pareto, GeneralizedPareto): lambda d: {
        "loc": d.scale, "scale": d.scale / d.alpha, "concentration": 1 / d.alpha,
    },
}  # fmt: skip


def common_family(p: type[Distribution], q: type[Distribution]) -> type[Distribution] | None:
    """The family that holds both: one of the two, or the gamma."""
    for family in (Gamma, p, q):
        if all(own is family or (own, family) in _PARAMETERS for own in (p, q)):
            return family if p is not q or p is Chi2 else p
    return None


def as_member(family: type[Distribution], formulas: Distribution) -> Distribution:
    """The same distribution's formulas in a family that holds it."""
    own = type(formulas)
    return formulas if own is family else family._on(**_PARAMETERS[own, family](formulas))
