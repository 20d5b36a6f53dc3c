"""Probability distributions on NumPy: values, gradients and draws, right in the far tails.

>>> standard = Laplace(0, 1)
>>> print(standard.mean, standard.variance, standard.entropy().round(4))
0.0 2.0 1.6931
>>> result, gradient = Pareto(scale=1, alpha=2).gradient("sf", [2, 4], wrt=["alpha"])
>>> result.round(4), gradient["alpha"].round(4)
(array([0.25  , 0.0625]), array([-0.1733, -0.0866]))

Importing a family here is what registers it.
"""

from app.distributions.backends import set_backend as set_backend
from app.distributions.base import FAMILIES as FAMILIES
from app.distributions.base import Distribution as Distribution
from app.distributions.base import Gradient as Gradient
from app.distributions.composed.base import COMPOSITIONS as COMPOSITIONS
from app.distributions.composed.mixture import Component as Component
from app.distributions.composed.mixture import Mixture as Mixture
from app.distributions.composed.transformed import Transformed as Transformed
from app.distributions.composed.transforms import TRANSFORMS as TRANSFORMS
from app.distributions.composed.transforms import Affine as Affine
from app.distributions.composed.transforms import Exp as Exp
from app.distributions.composed.transforms import Power as Power
from app.distributions.composed.transforms import Sigmoid as Sigmoid
from app.distributions.composed.transforms import Softplus as Softplus
from app.distributions.composed.transforms import Tanh as Tanh
from app.distributions.composed.transforms import Transform as Transform
from app.distributions.composed.truncated import Truncated as Truncated
from app.distributions.declaration import Support as Support
from app.distributions.divergence.job import kl_divergence as kl_divergence
from app.distributions.families.asymmetric_laplace import AsymmetricLaplace as AsymmetricLaplace
from app.distributions.families.bernoulli import Bernoulli as Bernoulli
from app.distributions.families.beta import Beta as Beta
from app.distributions.families.binomial import Binomial as Binomial
from app.distributions.families.cauchy import Cauchy as Cauchy
from app.distributions.families.chi2 import Chi2 as Chi2
from app.distributions.families.continuous_bernoulli import (
    ContinuousBernoulli as ContinuousBernoulli,
)
from app.distributions.families.discrete_laplace import DiscreteLaplace as DiscreteLaplace
from app.distributions.families.exponential import Exponential as Exponential
from app.distributions.families.fisher_snedecor import FisherSnedecor as FisherSnedecor
from app.distributions.families.gamma import Gamma as Gamma
from app.distributions.families.generalized_extreme_value import (
    GeneralizedExtremeValue as GeneralizedExtremeValue,
)
from app.distributions.families.generalized_pareto import GeneralizedPareto as GeneralizedPareto
from app.distributions.families.geometric import Geometric as Geometric
from app.distributions.families.gumbel import Gumbel as Gumbel
from app.distributions.families.half_cauchy import HalfCauchy as HalfCauchy
from app.distributions.families.half_normal import HalfNormal as HalfNormal
from app.distributions.families.inverse_gamma import InverseGamma as InverseGamma
from app.distributions.families.kumaraswamy import Kumaraswamy as Kumaraswamy
from app.distributions.families.laplace import Laplace as Laplace
from app.distributions.families.log_logistic import LogLogistic as LogLogistic
from app.distributions.families.log_normal import LogNormal as LogNormal
from app.distributions.families.logistic import Logistic as Logistic
from app.distributions.families.lomax import Lomax as Lomax
from app.distributions.families.negative_binomial import NegativeBinomial as NegativeBinomial
from app.distributions.families.normal import Normal as Normal
from app.distributions.families.pareto import Pareto as Pareto
from app.distributions.families.poisson import Poisson as Poisson
from app.distributions.families.relaxed_bernoulli import RelaxedBernoulli as RelaxedBernoulli
from app.distributions.families.student_t import StudentT as StudentT
from app.distributions.families.uniform import Uniform as Uniform
from app.distributions.families.weibull import Weibull as Weibull
from app.distributions.fitting.result import Fit as Fit
from app.runtime.errors import InvalidInput as InvalidInput
from app.runtime.pool import set_threads as set_threads
