"""The families whose outcomes or parameters are vectors or matrices. Listing one builds it in."""

from variate.families.multivariate.multivariate_normal import MultivariateNormal

__all__ = [
    "MultivariateNormal",
]
