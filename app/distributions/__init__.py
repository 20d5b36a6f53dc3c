"""Probability distributions on NumPy: values, gradients and draws, right in the far tails.

>>> standard = Laplace(0, 1)
>>> print(standard.mean, standard.variance, standard.entropy().round(4))
0.0 2.0 1.6931
>>> result, gradient = Pareto(scale=1, alpha=2).gradient("sf", [2, 4], wrt=["alpha"])
>>> result.round(4), gradient["alpha"].round(4)
(array([0.25  , 0.0625]), array([-0.1733, -0.0866]))

Importing a family here is what registers it.
"""

from app.distributions.base import FAMILIES as FAMILIES
from app.distributions.base import Distribution as Distribution
from app.distributions.base import Gradient as Gradient
from app.distributions.declaration import Support as Support
from app.distributions.families.laplace import Laplace as Laplace
from app.distributions.families.pareto import Pareto as Pareto
from app.runtime.errors import InvalidInput as InvalidInput
from app.runtime.pool import set_threads as set_threads
