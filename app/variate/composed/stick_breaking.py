"""The transform from K - 1 free numbers to a point of the simplex."""

import numpy as np

from variate.composed.transforms import Transform
from variate.core.declaration import Declaration
from variate.core.formulas import Parametric
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.stable import log_sigmoid
from variate.numerics.multivariate.elementwise import elementwise, exp, log
from variate.numerics.multivariate.reverse import concatenate, constant, with_gradient_of
from variate.numerics.multivariate.vectors import expand, running_total, total


class StickBreakingMap(Parametric):
    """The offsets are torch's: with them, 0 goes to the centre of the simplex."""

    def forward(self, x: Array) -> Array:
        logits = x - _log_offsets(x.shape[-1])
        left = running_total(elementwise(log_sigmoid, -logits))
        taken = concatenate([elementwise(log_sigmoid, logits), np.zeros(1)])
        return exp(taken + concatenate([np.zeros(1), left]))

    def inverse_with_log_jacobian(self, y: Array) -> tuple[Array, Array]:
        """Inside the simplex. As in torch, the last entry counts as 1 less the others."""
        free = y[..., :-1]
        y = concatenate([free, with_gradient_of(expand(-total(free)), constant(y)[..., -1:])])
        logs, left = log(y), running_total(y, from_end=True)[..., 1:]
        return logs[..., :-1] - log(left) + _log_offsets(free.shape[-1]), total(logs)


class StickBreaking(Transform):
    """Breaks a stick of length 1 at the sigmoid of each entry in turn, to give one entry more."""

    formulas = StickBreakingMap  # type: ignore[assignment]
    parameters = {}  # noqa: RUF012
    declaration = StickBreakingMap.declaration = Declaration("stick_breaking", {})

    def __init__(self) -> None:
        vars(self).update(_arguments={}, map=StickBreakingMap())


def _log_offsets(size: int) -> Array:
    return log(np.arange(size, 0, -1.0))
