"""Maximum likelihood estimates of the multivariate normal and t."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from variate.core.multivariate import EventEstimate, Sample
from variate.families.bases.scale_matrix import is_definite
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.stable import log1pmx
from variate.numerics.multivariate.elementwise import elementwise
from variate.numerics.multivariate.matrices import gram
from variate.numerics.multivariate.positive_definite import Covariance
from variate.numerics.special.gamma_differences import digamma_excess
from variate.runtime.errors import InvalidInput
from variate.runtime.stopping import checkpoint

# The df that a search covers. Beyond the last, a t cannot be told from a normal.
DF_RANGE = 0.05, 1e4
_STEPS, _TOLERANCE = 2000, 1e-10
_SINGULAR = (
    "has no maximum likelihood: a variable is constant or a combination of the others, "
    "or there are too few rows"
)
# The square of a wider spread, or of its reciprocal, is at the end of the range of doubles.
_WIDEST = 1e152
_OUT_OF_RANGE = "has a variable whose variance is beyond the range of doubles: change its unit"


class Spread(NamedTuple):
    """The inverse of one observation's expected information. The defaults are the normal's."""

    # What multiplies the normal's covariances, and any further variance of the matrix's log size.
    inflation: float = 1.0
    of_size: float = 0.0
    # The variance of df, and its covariance with that log size.
    of_df: float = 0.0
    between: float = 0.0

    @classmethod
    def of_student(cls, df: float, size: int, is_df_fixed: bool) -> "Spread":
        """From Lange, Little and Taylor (1989). Of the matrix, only the size meets df."""
        inflation = (df + size + 2) / (df + size)
        of_size, both = size * df / (2 * (df + size + 2)), -size / ((df + size) * (df + size + 2))
        if is_df_fixed:
            return cls(inflation, 1 / of_size - 2 * inflation / size)
        of_df = (special.polygamma(1, df / 2) - special.polygamma(1, (df + size) / 2)) / 4
        of_df -= size * (df + size + 4) / (2 * df * (df + size) * (df + size + 2))
        determinant = of_size * of_df - both**2
        further = of_df / determinant - 2 * inflation / size
        return cls(inflation, further, of_size / determinant, -both / determinant)

    def of_each_entry(self, correlation: Array) -> Array:
        """The variances of the entries of a matrix that has ones on its diagonal."""
        return self.inflation * (1 + correlation**2) + self.of_size * correlation**2

    def of_entries(self, matrix: Array) -> Array:
        """The covariance of entry (i, j) with entry (k, l)."""
        crossed = np.einsum("ik,jl->ijkl", matrix, matrix)
        whole = self.of_size * np.multiply.outer(matrix, matrix)
        return self.inflation * (crossed + np.swapaxes(crossed, 2, 3)) + whole


def normal_estimate(data: Sample, fixed: Mapping[str, Array]) -> EventEstimate:
    loc = _fixed_loc(data, fixed) if "loc" in fixed else _centre(data.values, data.weights)
    scale = scatter(data.values - loc, data.weights)
    return _estimate({"loc": loc, "covariance_matrix": scale.given}, Spread(), data.n, fixed)


def student_estimate(data: Sample, fixed: Mapping[str, Array]) -> EventEstimate:
    """ECME (Liu and Rubin, 1995), with the faster scale step of Kent, Tyler and Vardi (1994)."""
    x, size = data.values, data.values.shape[1]
    loc = _fixed_loc(data, fixed) if "loc" in fixed else _centre(x, data.weights)
    scale, df = scatter(x - loc, data.weights), fixed.get("df", 4.0)
    distances, last = scale.quadratic(x - loc), np.inf
    for _ in range(_STEPS):
        checkpoint()
        pulls = (df + size) / (df + distances)
        loc = loc if "loc" in fixed else _centre(x, data.weights * pulls)
        scale = scatter(x - loc, data.weights * pulls)
        distances, before = scale.quadratic(x - loc), distances
        df = df if "df" in fixed else _best_df(data, distances)
        # An ill-conditioned matrix leaves noise in the distances, at which they stop improving.
        change = np.max(abs(distances - before) / (1 + before))
        if change < _TOLERANCE or last <= change < 1000 * _TOLERANCE:
            break
        last = change
    else:
        raise InvalidInput(("value",), "has no maximum likelihood that the search converges to")
    if "df" not in fixed and df in DF_RANGE:
        normal = "its tails are no heavier than a normal's. Fit multivariate_normal, or fix df"
        why = normal if df == DF_RANGE[1] else "the likelihood keeps rising as df falls"
        raise InvalidInput(("value",), f"has no maximum likelihood: {why}")
    parameters = {"df": np.asarray(df), "loc": loc, "scale_matrix": scale.given}
    return _estimate(parameters, Spread.of_student(df, size, "df" in fixed), data.n, fixed)


def scatter(gaps: Array, weights: Array) -> Covariance:
    """The weighted mean of the outer products of vectors, if that is positive definite."""
    matrix = gram((gaps * np.sqrt(weights / weights.sum())[:, None]).T)
    scale = Covariance(matrix)
    # The entries are sums, so they carry more rounding than those of a given matrix.
    if not is_definite(1000 * matrix, scale.factor):
        widths = np.max(abs(gaps), axis=0)
        is_in_range = np.all((widths == 0) | (widths > 1 / _WIDEST) & (widths < _WIDEST))
        raise InvalidInput(("value",), _SINGULAR if is_in_range else _OUT_OF_RANGE)
    return scale


def _centre(x: Array, weights: Array) -> Array:
    """The weighted mean, which is exact for a constant variable."""
    return x[0] + weights @ (x - x[0]) / weights.sum()


def _fixed_loc(data: Sample, fixed: Mapping[str, Array]) -> Array:
    if fixed["loc"].shape != data.values.shape[1:]:
        raise InvalidInput(
            ("fixed", "loc"), f"must have {data.values.shape[1]} entries, as a row has"
        )
    return fixed["loc"]


def _best_df(data: Sample, distances: Array) -> float:
    size = data.values.shape[1]

    def score(log_df: float) -> float:
        df = np.exp(log_df)
        pulls = (size - distances) / (df + distances)
        rows = np.where(
            pulls > -0.5,
            elementwise(log1pmx, pulls),
            np.log((df + size) / (df + distances)) - pulls,
        )
        return float(elementwise(digamma_excess, df / 2, size / 2) + data.mean(rows))

    low, high = np.log(DF_RANGE)
    if score(high) >= 0 or score(low) <= 0:
        return DF_RANGE[score(high) >= 0]
    return float(np.exp(optimize.brentq(score, low, high, xtol=1e-13)))


def _estimate(
    parameters: dict[str, Array], spread: Spread, n: float, fixed: Mapping[str, Array]
) -> EventEstimate:
    *_, (name, matrix) = parameters.items()
    root = np.sqrt(np.diag(matrix))
    units = np.outer(root, root)
    errors = {
        "df": np.sqrt(spread.of_df / n),
        "loc": root * np.sqrt(spread.inflation / n),
        name: units * np.sqrt(spread.of_each_entry(matrix / units) / n),
    }

    def covariance() -> dict[tuple[str, str], Array]:
        return {
            ("df", "df"): spread.of_df / n,
            ("df", name): spread.between / n * matrix,
            ("loc", "loc"): spread.inflation / n * matrix,
            (name, name): spread.of_entries(matrix) / n,
        }

    free = [x for key, x in parameters.items() if key not in fixed]
    degrees = sum(len(x) * (len(x) + 1) // 2 if x.ndim == 2 else x.size for x in free)
    return EventEstimate(parameters, errors, degrees, covariance)
