"""The covariance W·Wᵀ + D, through matrices with a row for each factor.

Woodbury's identity cancels in a variable that is nearly all factor. But a factor is itself a
variable, with a loading of 1 and a variance of 1. So such a stiff variable changes places with a
factor, as in a step of the simplex method, until none is left (Peters and Wilkinson, 1970).
"""

from collections.abc import Callable

import numpy as np

from variate.numerics.arithmetic.array import Array, all_of, any_of
from variate.numerics.checkpoints import checkpoint
from variate.numerics.multivariate import linalg
from variate.numerics.multivariate.elementwise import log, sqrt
from variate.numerics.multivariate.matrices import gram, product, solve, transposed
from variate.numerics.multivariate.positive_definite import Covariance
from variate.numerics.multivariate.reverse import (
    concatenate,
    constant,
    replace,
    select,
    times,
    with_pullbacks,
)
from variate.numerics.multivariate.vectors import (
    difference,
    entry,
    entrywise_product,
    expand,
    largest,
    one_hot,
    squared_norm,
    total,
)

# A variable is stiff if the factors give it this many times its own variance.
_STIFF = 1000
# Exchanges go on while some loading is this many times its variable's own deviation.
_LARGEST_LOADING = 4
# Keeps those ratios within the range of doubles while they are compared.
_HEADROOM = 2.0**500

# Either `constant`, or a function that lets gradients pass.
_Hold = Callable[[Array], Array]


class _Woodbury:
    """The covariance I + V·Vᵀ, for a V of moderate size."""

    def __init__(self, scaled: Array) -> None:
        self.scaled, self.identity = scaled, np.eye(scaled.shape[-1])
        # The precision of the factors, given the variables.
        self.capacitance = Covariance(self.identity + gram(transposed(scaled)))

    def split(self, y: Array, hold: _Hold = lambda x: x) -> tuple[Array, Array]:
        """y - V·u and u, for the factors u that make their squares least. Those sum to yᵀ·Σ⁻¹·y."""
        triangle = hold(self.capacitance.triangle)
        projected = solve(triangle, product(transposed(hold(self.scaled)), hold(y)))
        u = solve(triangle, projected, transpose=True)
        return _by_rows(difference, y, product(self.scaled, u)), u

    def colour(self, y: Array) -> Array:
        """With L·Lᵀ = I + Vᵀ·V, a square root of the covariance is I + V·(I + L)⁻¹·Vᵀ."""
        triangle = self.identity + self.capacitance.triangle
        return y + product(self.scaled, solve(triangle, product(transposed(self.scaled), y)))


class LowRank:
    """Densities, whitening and a square root, none of which forms the covariance."""

    def __init__(self, loadings: Array, own: Array) -> None:
        self.loadings, self.roots = loadings, sqrt(own)
        self.size, self.rank = loadings.shape[-2:]
        scaled = loadings / expand(self.roots)
        self.is_stiff = largest(squared_norm(constant(scaled))) > _STIFF
        self._plain = _Woodbury(replace(scaled, expand(self.is_stiff, 2), 0.0))
        self._exchanged = _Exchanged(self) if any_of(self.is_stiff) else None

    def half_log_det(self) -> Array:
        found = total(log(self.roots)) + self._plain.capacitance.half_log_det()
        if not self._exchanged:
            return found
        return select(self.is_stiff, self._exchanged.half_log_det(), found)

    def quadratic(self, x: Array) -> Array:
        def by(split: Callable[[Array, _Hold], tuple[Array, Array]], x: Array) -> Array:
            # A minimum has no derivative in its own place, so the factors are held constant.
            rest, u = split(expand(x), constant)
            return squared_norm(rest[..., 0]) + squared_norm(u[..., 0])

        if not self._exchanged or all_of(self.is_stiff):
            return by(self._split, x)
        # Each row takes the way that it would take alone, and gives 0 on the other.
        is_stiff = expand(self.is_stiff)
        stiff = by(self._split, select(is_stiff, x, 0.0))
        return stiff + by(self._plain_split, select(is_stiff, 0.0, x))

    def whiten(self, b: Array) -> Array:
        """K·b, for a K with more rows than columns such that Kᵀ·K = Σ⁻¹."""
        return transposed(concatenate(list(map(transposed, self._split(b, lambda x: x)))))

    def colour(self, normals: Array) -> Array:
        """Vectors times a square root of the covariance."""
        found = self.roots * self._plain.colour(expand(normals))[..., 0]
        if not self._exchanged:
            return found
        return select(expand(self.is_stiff), self._exchanged.colour(normals), found)

    def _split(self, b: Array, hold: _Hold) -> tuple[Array, Array]:
        if self._exchanged:
            return self._exchanged.reduced.split(self._exchanged.residuals(b), hold)
        return self._plain_split(b, hold)

    def _plain_split(self, b: Array, hold: _Hold) -> tuple[Array, Array]:
        return self._plain.split(_by_rows(entrywise_product, b, expand(1 / self.roots)), hold)


class _Exchanged:
    """The d variables and then the r factors, of which r form the basis.

    `table` has the loadings of them all on the basis. What the basis leaves of the others is a
    low-rank normal again, the `reduced` one, and none of its variables is stiff.
    """

    def __init__(self, whole: LowRank) -> None:
        self._whole, size = whole, whole.size
        self.deviations = concatenate([whole.roots, np.ones(whole.rank)])
        table, basis, log_det = _pivoted(whole, constant(self.deviations))
        self.picks = np.where(one_hot(basis, size + whole.rank), 1.0, 0.0)
        self.is_basic = np.sum(self.picks, axis=-2) > 0
        # The factors' rows of the table are the inverse of the basis's loadings.
        inverse, places = transposed(table[..., size:, :]), transposed(self.picks)

        def from_table(g: Array) -> Array:
            moved = linalg.product(np.where(expand(self.is_basic), 0.0, g), inverse)
            found = moved - linalg.product(places, linalg.product(transposed(table), moved))
            return found[..., :size, :]

        def from_log_det(g: Array) -> Array:
            return times(expand(g, 2), linalg.product(places[..., :size, :], inverse))

        self.table = with_pullbacks(table, (whole.loadings, from_table))
        self.log_det = with_pullbacks(log_det, (whole.loadings, from_log_det))
        of_basis = transposed(product(self.picks, expand(self.deviations)))
        self.reduced = _Woodbury(self._standardised(self.table * of_basis))

    def _standardised(self, rows: Array) -> Array:
        return select(expand(self.is_basic), 0.0, rows) / expand(self.deviations)

    def half_log_det(self) -> Array:
        own = total(log(select(self.is_basic, 1.0, self.deviations)))
        return own + self.log_det + self.reduced.capacitance.half_log_det()

    def residuals(self, b: Array) -> Array:
        padded = transposed(concatenate([transposed(b), np.zeros(self._whole.rank)]))
        return self._standardised(padded - product(self.table, product(self.picks, padded)))

    def colour(self, normals: Array) -> Array:
        size = self._whole.size
        slots = np.maximum(np.cumsum(~self.is_basic, axis=-1) - 1, 0)
        spread = select(self.is_basic, 0.0, entry(normals[..., None, :], slots))
        left = self.deviations * self.reduced.colour(expand(spread))[..., 0]
        return left[..., :size] - product(self._whole.loadings, expand(left[..., size:]))[..., 0]


def _by_rows(operation: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """An operation on the entries of matrices. One column is quicker taken as a vector."""
    if a.shape[-1] > 1:
        return operation(a, b)
    return expand(operation(a[..., 0], b[..., 0]))


def _pivoted(whole: LowRank, deviations: Array) -> tuple[Array, Array, Array]:
    """The table, the basis, and log |det| of the basis's loadings, by Gauss-Jordan steps.

    Each step multiplies the basis's volume by its pivot's ratio, so the steps come to an end.
    """
    size, rank = whole.size, whole.rank
    table = transposed(concatenate([transposed(constant(whole.loadings)), np.eye(rank)]))
    table = table + np.zeros_like(expand(deviations))
    basis = np.arange(size, size + rank) + np.zeros_like(table[..., 0, :], dtype=np.intp)
    log_det = np.zeros_like(table[..., 0, 0])
    while True:
        checkpoint()
        of_basis = entry(deviations[..., None, :], basis)[..., None, :]
        ratios = abs(table) * of_basis / expand(_HEADROOM * deviations)
        ratios = np.reshape(ratios, (*ratios.shape[:-2], -1))
        is_due = whole.is_stiff & (largest(ratios) > _LARGEST_LOADING / _HEADROOM)
        if not any_of(is_due):
            return table, basis, log_det
        place = np.argmax(ratios, axis=-1)
        row, column = place // rank, place % rank
        pivot_row = entry(transposed(table), expand(row))
        pivot = np.where(is_due, entry(pivot_row, column), 1.0)
        multiples = expand(entry(table, expand(column)) / expand(pivot))
        is_column = one_hot(column, rank) & expand(is_due)
        stepped = table - multiples * pivot_row[..., None, :]
        table = np.where(expand(is_due, 2), stepped, table)
        table = np.where(is_column[..., None, :], multiples, table)
        basis, log_det = np.where(is_column, expand(row), basis), log_det + log(abs(pivot))
