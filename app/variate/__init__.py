"""Probability distributions on NumPy: values, gradients and draws, right in the far tails.

>>> standard = Laplace(0, 1)
>>> print(standard.mean, standard.variance, standard.entropy().round(4))
0.0 2.0 1.6931
>>> result, gradient = Pareto(scale=1, alpha=2).gradient("sf", [2, 4], wrt=["alpha"])
>>> result.round(4), gradient["alpha"].round(4)
(array([0.25  , 0.0625]), array([-0.1733, -0.0866]))
"""

from variate import families
from variate.algorithms.fitting.batch_result import Fits
from variate.algorithms.fitting.event_result import EventFit, EventFits
from variate.algorithms.fitting.result import Fit
from variate.backend_selection import set_backend
from variate.composed.copula import Copula
from variate.composed.independent import Independent
from variate.composed.mixture import Component, Mixture
from variate.composed.stick_breaking import StickBreaking
from variate.composed.transformed import Transformed
from variate.composed.transforms import Affine, Exp, Power, Sigmoid, Softplus, Tanh, Transform
from variate.composed.truncated import Truncated
from variate.distribution import Distribution, Gradient, Support, kl_divergence
from variate.families import *  # noqa: F403
from variate.families.multivariate import (
    Categorical,
    Dirichlet,
    DirichletMultinomial,
    LKJCholesky,
    LowRankMultivariateNormal,
    Multinomial,
    MultivariateNormal,
    MultivariateStudentT,
    OneHotCategorical,
    RelaxedOneHotCategorical,
    Wishart,
)
from variate.family import Family
from variate.registry import COMPOSITIONS, FAMILIES, MULTIVARIATE_FAMILIES, TRANSFORMS
from variate.runtime.errors import InvalidInput
from variate.runtime.pool import set_threads
from variate.serialization import from_dict
from variate.version import __version__

__all__ = [
    "COMPOSITIONS",
    "FAMILIES",
    "MULTIVARIATE_FAMILIES",
    "TRANSFORMS",
    "Affine",
    "Categorical",
    "Component",
    "Copula",
    "Dirichlet",
    "DirichletMultinomial",
    "Distribution",
    "EventFit",
    "EventFits",
    "Exp",
    "Family",
    "Fit",
    "Fits",
    "Gradient",
    "Independent",
    "InvalidInput",
    "LKJCholesky",
    "LowRankMultivariateNormal",
    "Mixture",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateStudentT",
    "OneHotCategorical",
    "Power",
    "RelaxedOneHotCategorical",
    "Sigmoid",
    "Softplus",
    "StickBreaking",
    "Support",
    "Tanh",
    "Transform",
    "Transformed",
    "Truncated",
    "Wishart",
    "__version__",
    "from_dict",
    "kl_divergence",
    "set_backend",
    "set_threads",
]
__all__ += families.__all__
