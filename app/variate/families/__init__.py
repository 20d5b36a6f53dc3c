"""One file for each family of distributions. Listing a family here is what makes it built in."""

from variate.families.continuous.asymmetric_laplace import AsymmetricLaplace
from variate.families.continuous.beta import Beta
from variate.families.continuous.burr import Burr
from variate.families.continuous.cauchy import Cauchy
from variate.families.continuous.chi2 import Chi2
from variate.families.continuous.continuous_bernoulli import ContinuousBernoulli
from variate.families.continuous.exponential import Exponential
from variate.families.continuous.exponentially_modified_normal import ExponentiallyModifiedNormal
from variate.families.continuous.fisher_snedecor import FisherSnedecor
from variate.families.continuous.gamma import Gamma
from variate.families.continuous.generalized_extreme_value import GeneralizedExtremeValue
from variate.families.continuous.generalized_gamma import GeneralizedGamma
from variate.families.continuous.generalized_normal import GeneralizedNormal
from variate.families.continuous.generalized_pareto import GeneralizedPareto
from variate.families.continuous.gompertz import Gompertz
from variate.families.continuous.gumbel import Gumbel
from variate.families.continuous.half_cauchy import HalfCauchy
from variate.families.continuous.half_normal import HalfNormal
from variate.families.continuous.inverse_gamma import InverseGamma
from variate.families.continuous.inverse_gaussian import InverseGaussian
from variate.families.continuous.johnson_su import JohnsonSu
from variate.families.continuous.kumaraswamy import Kumaraswamy
from variate.families.continuous.laplace import Laplace
from variate.families.continuous.log_logistic import LogLogistic
from variate.families.continuous.log_normal import LogNormal
from variate.families.continuous.logistic import Logistic
from variate.families.continuous.lomax import Lomax
from variate.families.continuous.noncentral_chi2 import NoncentralChi2
from variate.families.continuous.noncentral_f import NoncentralF
from variate.families.continuous.noncentral_t import NoncentralT
from variate.families.continuous.normal import Normal
from variate.families.continuous.normal_inverse_gaussian import NormalInverseGaussian
from variate.families.continuous.pareto import Pareto
from variate.families.continuous.pert import Pert
from variate.families.continuous.rayleigh import Rayleigh
from variate.families.continuous.relaxed_bernoulli import RelaxedBernoulli
from variate.families.continuous.rice import Rice
from variate.families.continuous.skew_normal import SkewNormal
from variate.families.continuous.student_t import StudentT
from variate.families.continuous.triangular import Triangular
from variate.families.continuous.two_piece_student_t import TwoPieceStudentT
from variate.families.continuous.uniform import Uniform
from variate.families.continuous.von_mises import VonMises
from variate.families.continuous.weibull import Weibull
from variate.families.discrete.bernoulli import Bernoulli
from variate.families.discrete.beta_binomial import BetaBinomial
from variate.families.discrete.binomial import Binomial
from variate.families.discrete.discrete_laplace import DiscreteLaplace
from variate.families.discrete.discrete_uniform import DiscreteUniform
from variate.families.discrete.geometric import Geometric
from variate.families.discrete.hypergeometric import Hypergeometric
from variate.families.discrete.negative_binomial import NegativeBinomial
from variate.families.discrete.poisson import Poisson
from variate.families.discrete.skellam import Skellam
from variate.families.discrete.zipf import Zipf

__all__ = [
    "AsymmetricLaplace",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Burr",
    "Cauchy",
    "Chi2",
    "ContinuousBernoulli",
    "DiscreteLaplace",
    "DiscreteUniform",
    "Exponential",
    "ExponentiallyModifiedNormal",
    "FisherSnedecor",
    "Gamma",
    "GeneralizedExtremeValue",
    "GeneralizedGamma",
    "GeneralizedNormal",
    "GeneralizedPareto",
    "Geometric",
    "Gompertz",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Hypergeometric",
    "InverseGamma",
    "InverseGaussian",
    "JohnsonSu",
    "Kumaraswamy",
    "Laplace",
    "LogLogistic",
    "LogNormal",
    "Logistic",
    "Lomax",
    "NegativeBinomial",
    "NoncentralChi2",
    "NoncentralF",
    "NoncentralT",
    "Normal",
    "NormalInverseGaussian",
    "Pareto",
    "Pert",
    "Poisson",
    "Rayleigh",
    "RelaxedBernoulli",
    "Rice",
    "Skellam",
    "SkewNormal",
    "StudentT",
    "Triangular",
    "TwoPieceStudentT",
    "Uniform",
    "VonMises",
    "Weibull",
    "Zipf",
]
