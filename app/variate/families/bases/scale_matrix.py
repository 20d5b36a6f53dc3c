"""What the families with a positive definite matrix share: its forms, its rules and its factor."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from variate.core.constraints import real
from variate.core.declaration import Parameter
from variate.core.multivariate import Multivariate, Work
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.caching import lazy_property
from variate.numerics.multivariate import linalg
from variate.numerics.multivariate.matrices import symmetrised
from variate.numerics.multivariate.positive_definite import (
    Covariance,
    Factor,
    PositiveDefinite,
    Precision,
)
from variate.numerics.multivariate.rowwise import rowwise
from variate.numerics.multivariate.vectors import every, expand, total
from variate.runtime.errors import InvalidInput
from variate.runtime.events import EventJob
from variate.runtime.rules import Rule
from variate.runtime.tensors import Tensor

# The inputs that are derived from a matrix. No parameter has these names.
FACTOR, DEFECT = "the factor", "the defect"
_ASYMMETRIC, _INDEFINITE = 1.0, 2.0

_EXAMPLE = [[2.0, 0.5], [0.5, 1.0]]
_positive_definite = real._replace(name="positive_definite")
_lower_cholesky = real._replace(name="lower_cholesky")


def matrix_parameter(meaning: str, example: Any = _EXAMPLE, instead_of: str | None = None) -> Any:
    description = f"{meaning}: a symmetric positive definite matrix"
    return Parameter(
        _positive_definite, description, example=example, event_rank=2, instead_of=instead_of
    )


def tril_parameter(instead_of: str) -> Any:
    return Parameter(
        _lower_cholesky,
        f"the Cholesky factor of {instead_of}: lower triangular, with a positive diagonal",
        example=[[1.5, 0.0], [0.5, 1.0]],
        event_rank=2,
        instead_of=instead_of,
    )


def cubic_cost(size: int) -> int:
    """Nanoseconds for a factorisation, a product or a solve of square matrices."""
    return size**3 // 8 + 8 * size**2 + 50


def elliptical_work(operation: str, size: int) -> Work:
    """The work of a distribution of vectors that has a factorised scale matrix."""
    each = 30 * size + 40
    if operation in ("log_prob", "prob", "sample"):
        return Work(each + size**2 // 8, size**2, size)
    factorisations = {"mean": 0, "mode": 0, "entropy": 0, "kl_divergence": 8}.get(operation, 2)
    return Work(each + size**2 * (factorisations > 0), factorisations * cubic_cost(size), size)


def square_size(name: str, matrices: Tensor) -> int:
    rows, columns = matrices.event_shape
    if rows != columns or not rows:
        raise InvalidInput((name,), f"must be a square matrix, and is {rows} by {columns}")
    return rows


def is_definite(matrices: Array, factors: Array) -> Mask:
    """A pivot within the rounding of its own diagonal entry could as well be negative."""
    noise = np.sqrt(linalg.diagonal(matrices)) * np.sqrt(matrices.shape[-1] * 2.0**-53)
    return every(linalg.diagonal(factors) > noise)


def factorised(matrices: Tensor, form: type[PositiveDefinite]) -> dict[str, Tensor]:
    """The factor of each matrix, and what is wrong with it if anything is."""
    size = matrices.event_shape[0]

    def kernel(block: dict[str, Array]) -> list[Array]:
        matrix, is_symmetric = symmetrised(block["matrix"])
        factor = form.factorised(matrix)
        defect = np.where(is_definite(matrix, factor), 0, _INDEFINITE)
        return [factor, np.where(is_symmetric, defect, _ASYMMETRIC)]

    job = EventJob(
        kernel,
        FACTOR,
        {"matrix": matrices},
        matrices.shape,
        [FACTOR, DEFECT],
        cubic_cost(size),
        event_shapes={FACTOR: matrices.event_shape},
        width=size * size,
        parameter_shape=matrices.shape,
    )
    return dict(job.run())


def definite_rules(name: str) -> list[Rule]:
    """The rules of a matrix that has been `factorised`."""
    return [
        Rule((name, DEFECT), lambda _, defect: defect != _ASYMMETRIC, "must be symmetric"),
        Rule((name, DEFECT), lambda _, defect: defect != _INDEFINITE, "must be positive definite"),
    ]


def is_upper_zero(matrices: Array) -> Mask:
    places = np.arange(float(matrices.shape[-1]))
    return total(_count_above(matrices, expand(places), places)) == 0


@rowwise(np.sum)
def _count_above(x: Array, row: Array, column: Array) -> Array:
    return (column > row) & (x != 0)


class WithScaleMatrix(Multivariate):
    """A family with one matrix, given in one of its `forms`. It is factorised only once."""

    forms: ClassVar[Mapping[str, type[PositiveDefinite]]] = {
        "covariance_matrix": Covariance,
        "precision_matrix": Precision,
        "scale_matrix": Covariance,
        "scale_tril": Factor,
    }

    @property
    def matrix_name(self) -> str:
        return next(name for name in self.forms if name in self.block)

    @property
    def size(self) -> int:
        """Whole. The number of the matrix's rows."""
        return square_size(self.matrix_name, self.block[self.matrix_name])

    @lazy_property
    def scale(self) -> PositiveDefinite:
        name = self.matrix_name
        return self.forms[name](self.block[name], self.block.get(FACTOR))

    @classmethod
    def derived_inputs(cls, parameters: Mapping[str, Any]) -> dict[str, Any]:
        name = cls(**parameters).matrix_name
        return {} if cls.forms[name] is Factor else factorised(parameters[name], cls.forms[name])

    def event_rules(self) -> list[Rule]:
        if FACTOR in self.block:
            return definite_rules(self.matrix_name)
        names = (self.matrix_name,)
        return [
            Rule(names, is_upper_zero, "must be lower triangular: 0 above its diagonal"),
            Rule(names, lambda x: linalg.diagonal(x) > 0, "must have a positive diagonal"),
        ]

    def derived_parameter(self, name: str) -> Array:
        if self.forms[name] is Factor:
            return self.scale.tril()
        return self.scale.precision() if self.forms[name] is Precision else self.scale.matrix()
