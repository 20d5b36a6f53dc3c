"""The families whose outcomes or parameters are vectors or matrices. Listing one builds it in."""

from variate.families.multivariate.categorical import Categorical
from variate.families.multivariate.dirichlet import Dirichlet
from variate.families.multivariate.dirichlet_multinomial import DirichletMultinomial
from variate.families.multivariate.lkj_cholesky import LKJCholesky
from variate.families.multivariate.low_rank_multivariate_normal import LowRankMultivariateNormal
from variate.families.multivariate.multinomial import Multinomial
from variate.families.multivariate.multivariate_normal import MultivariateNormal
from variate.families.multivariate.multivariate_student_t import MultivariateStudentT
from variate.families.multivariate.one_hot_categorical import OneHotCategorical
from variate.families.multivariate.relaxed_one_hot_categorical import RelaxedOneHotCategorical
from variate.families.multivariate.wishart import Wishart

__all__ = [
    "Categorical",
    "Dirichlet",
    "DirichletMultinomial",
    "LKJCholesky",
    "LowRankMultivariateNormal",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateStudentT",
    "OneHotCategorical",
    "RelaxedOneHotCategorical",
    "Wishart",
]
