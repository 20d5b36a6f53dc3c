"""Probability distributions on NumPy: values, gradients and draws, right in the far tails.

>>> standard = Laplace(0, 1)
>>> print(standard.mean, standard.variance, standard.entropy().round(4))
0.0 2.0 1.6931
>>> result, gradient = Pareto(scale=1, alpha=2).gradient("sf", [2, 4], wrt=["alpha"])
>>> result.round(4), gradient["alpha"].round(4)
(array([0.25  , 0.0625]), array([-0.1733, -0.0866]))

Importing a family here is what registers it.
"""

from variate.algorithms.divergence.job import kl_divergence as kl_divergence
from variate.algorithms.fitting.result import Fit as Fit
from variate.backend_selection import set_backend as set_backend
from variate.composed.base import COMPOSITIONS as COMPOSITIONS
from variate.composed.mixture import Component as Component
from variate.composed.mixture import Mixture as Mixture
from variate.composed.transformed import Transformed as Transformed
from variate.composed.transforms import TRANSFORMS as TRANSFORMS
from variate.composed.transforms import Affine as Affine
from variate.composed.transforms import Exp as Exp
from variate.composed.transforms import Power as Power
from variate.composed.transforms import Sigmoid as Sigmoid
from variate.composed.transforms import Softplus as Softplus
from variate.composed.transforms import Tanh as Tanh
from variate.composed.transforms import Transform as Transform
from variate.composed.truncated import Truncated as Truncated
from variate.core.declaration import Support as Support
from variate.distribution import FAMILIES as FAMILIES
from variate.distribution import Distribution as Distribution
from variate.distribution import Gradient as Gradient
from variate.families.continuous.asymmetric_laplace import AsymmetricLaplace as AsymmetricLaplace
from variate.families.continuous.beta import Beta as Beta
from variate.families.continuous.cauchy import Cauchy as Cauchy
from variate.families.continuous.chi2 import Chi2 as Chi2
from variate.families.continuous.continuous_bernoulli import (
    ContinuousBernoulli as ContinuousBernoulli,
)
from variate.families.continuous.exponential import Exponential as Exponential
from variate.families.continuous.fisher_snedecor import FisherSnedecor as FisherSnedecor
from variate.families.continuous.gamma import Gamma as Gamma
from variate.families.continuous.generalized_extreme_value import (
    GeneralizedExtremeValue as GeneralizedExtremeValue,
)
from variate.families.continuous.generalized_pareto import GeneralizedPareto as GeneralizedPareto
from variate.families.continuous.gumbel import Gumbel as Gumbel
from variate.families.continuous.half_cauchy import HalfCauchy as HalfCauchy
from variate.families.continuous.half_normal import HalfNormal as HalfNormal
from variate.families.continuous.inverse_gamma import InverseGamma as InverseGamma
from variate.families.continuous.kumaraswamy import Kumaraswamy as Kumaraswamy
from variate.families.continuous.laplace import Laplace as Laplace
from variate.families.continuous.log_logistic import LogLogistic as LogLogistic
from variate.families.continuous.log_normal import LogNormal as LogNormal
from variate.families.continuous.logistic import Logistic as Logistic
from variate.families.continuous.lomax import Lomax as Lomax
from variate.families.continuous.normal import Normal as Normal
from variate.families.continuous.pareto import Pareto as Pareto
from variate.families.continuous.relaxed_bernoulli import RelaxedBernoulli as RelaxedBernoulli
from variate.families.continuous.student_t import StudentT as StudentT
from variate.families.continuous.uniform import Uniform as Uniform
from variate.families.continuous.weibull import Weibull as Weibull
from variate.families.discrete.bernoulli import Bernoulli as Bernoulli
from variate.families.discrete.binomial import Binomial as Binomial
from variate.families.discrete.discrete_laplace import DiscreteLaplace as DiscreteLaplace
from variate.families.discrete.geometric import Geometric as Geometric
from variate.families.discrete.negative_binomial import NegativeBinomial as NegativeBinomial
from variate.families.discrete.poisson import Poisson as Poisson
from variate.runtime.errors import InvalidInput as InvalidInput
from variate.runtime.pool import set_threads as set_threads

__version__ = "0.1.0"
