"""Probability distributions on NumPy: values, gradients and draws, right in the far tails.

>>> standard = Laplace(0, 1)
>>> print(standard.mean, standard.variance, standard.entropy().round(4))
0.0 2.0 1.6931
>>> result, gradient = Pareto(scale=1, alpha=2).gradient("sf", [2, 4], wrt=["alpha"])
>>> result.round(4), gradient["alpha"].round(4)
(array([0.25  , 0.0625]), array([-0.1733, -0.0866]))
"""

from variate.algorithms.fitting.result import Fit, Fits
from variate.backend_selection import set_backend
from variate.composed.mixture import Component, Mixture
from variate.composed.transformed import Transformed
from variate.composed.transforms import Affine, Exp, Power, Sigmoid, Softplus, Tanh, Transform
from variate.composed.truncated import Truncated
from variate.distribution import Distribution, Gradient, Support, kl_divergence
from variate.families import (
    AsymmetricLaplace,
    Bernoulli,
    Beta,
    Binomial,
    Cauchy,
    Chi2,
    ContinuousBernoulli,
    DiscreteLaplace,
    Exponential,
    FisherSnedecor,
    Gamma,
    GeneralizedExtremeValue,
    GeneralizedPareto,
    Geometric,
    Gumbel,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Kumaraswamy,
    Laplace,
    Logistic,
    LogLogistic,
    LogNormal,
    Lomax,
    NegativeBinomial,
    Normal,
    Pareto,
    Poisson,
    RelaxedBernoulli,
    StudentT,
    Uniform,
    Weibull,
)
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
    "AsymmetricLaplace",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Chi2",
    "Component",
    "ContinuousBernoulli",
    "Dirichlet",
    "DirichletMultinomial",
    "DiscreteLaplace",
    "Distribution",
    "Exp",
    "Exponential",
    "Family",
    "FisherSnedecor",
    "Fit",
    "Fits",
    "Gamma",
    "GeneralizedExtremeValue",
    "GeneralizedPareto",
    "Geometric",
    "Gradient",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "InvalidInput",
    "InverseGamma",
    "Kumaraswamy",
    "LKJCholesky",
    "Laplace",
    "LogLogistic",
    "LogNormal",
    "Logistic",
    "Lomax",
    "LowRankMultivariateNormal",
    "Mixture",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateStudentT",
    "NegativeBinomial",
    "Normal",
    "OneHotCategorical",
    "Pareto",
    "Poisson",
    "Power",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "Sigmoid",
    "Softplus",
    "StudentT",
    "Support",
    "Tanh",
    "Transform",
    "Transformed",
    "Truncated",
    "Uniform",
    "Weibull",
    "Wishart",
    "__version__",
    "from_dict",
    "kl_divergence",
    "set_backend",
    "set_threads",
]
