"""The correlation and df of greatest likelihood, for a copula whose marginals are given."""

import numpy as np
from scipy import linalg, optimize

from variate.composed.copula_scores import normal_scores, student_scores
from variate.core.multivariate import EventEstimate, Sample
from variate.families.bases.elliptical_estimates import DF_RANGE, Spread, scatter
from variate.families.multivariate.multivariate_student_t import log_density
from variate.numerics.arithmetic.array import Array
from variate.numerics.multivariate.elementwise import exp, sqrt
from variate.numerics.multivariate.matrices import gram, symmetric_part
from variate.numerics.multivariate.positive_definite import Factor
from variate.numerics.multivariate.reverse import Node, gradients
from variate.numerics.multivariate.vectors import expand, largest, squared_norm, total
from variate.runtime.errors import InvalidInput
from variate.runtime.stopping import checkpoint

_SEARCH = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 2000, "maxcor": 30}
_LOG_DF_TOLERANCE, _LOG_DF_STEP = 1e-6, 0.01
# A smaller variance is lost in the terms that it is the difference of.
_ROUNDING = 1e-13


def copula_estimate(
    data: Sample, log_tails: Array, signs: Array, df: Array, is_df_free: bool
) -> EventEstimate:
    """Each row is given by the logarithms of its smaller tails, and the signs of its scores."""
    size = log_tails.shape[1]
    normal = signs * normal_scores(log_tails)
    # A factor's rows are scaled to length 1, so its entries below a diagonal of ones are free.
    factor = scatter(normal, data.weights).factor
    below = (factor / expand(np.diag(factor)))[np.tril_indices(size, -1)]

    def profile(df: Array) -> float:
        """The best mean log density of the dependence at this df, which moves `below` there."""
        nonlocal below
        scores, rest = normal, 0.0
        if df is not None:
            z, excess = student_scores(df, log_tails)
            top = largest(excess)
            scores = signs * z * exp(excess - expand(top))
            alone = log_density(df, Factor(np.ones((1, 1))), expand(z), 0.0) - (df + 1) * excess
            rest = data.mean((df + size) * top + total(alone))
        found = optimize.minimize(
            _loss, below, (data, scores, df), "L-BFGS-B", jac=True, options=_SEARCH
        )
        if not np.isfinite(found.fun) or found.nit >= _SEARCH["maxiter"]:
            raise InvalidInput(("value",), "has no maximum likelihood that the search converges to")
        below = found.x
        return float(-found.fun - rest)

    def correlation() -> Array:
        return np.where(np.eye(size, dtype=bool), 1.0, gram(_unit_rows(_triangle(below, size))))

    if size < 2:
        raise InvalidInput(("start",), "has one marginal, and so no dependence to fit")
    if is_df_free:
        low, high = np.log(DF_RANGE)
        options = {"xatol": _LOG_DF_TOLERANCE}
        best = optimize.minimize_scalar(
            lambda x: -profile(np.exp(x)), bounds=(low, high), options=options
        )
        if min(best.x - low, high - best.x) < 0.01:
            gaussian = "its extremes come together no more than a Gaussian copula's. Leave df out"
            why = gaussian if best.x > 0 else "the likelihood keeps rising as df falls"
            raise InvalidInput(("value",), f"has no maximum likelihood: {why}")
        df = np.exp(best.x)
    peak, found, of_df, drift = profile(df), correlation(), 0.0, np.zeros((size, size))
    if is_df_free:
        # The profile's curvature gives the variance of log df, which the correlations follow.
        (ahead, first), (behind, second) = (
            (profile(df * np.exp(step)), correlation()) for step in (_LOG_DF_STEP, -_LOG_DF_STEP)
        )
        of_df = _LOG_DF_STEP**2 / (2 * peak - ahead - behind)
        drift = (first - second) / (2 * _LOG_DF_STEP)
    spread = _CorrelationSpread(
        found, Spread() if df is None else Spread.of_student(df, size, True)
    )
    parameters = {"correlation": found} | ({} if df is None else {"df": np.asarray(df)})
    errors = {"correlation": np.sqrt((spread.of_each_entry() + of_df * drift**2) / data.n)}
    errors |= {"df": df * np.sqrt(of_df / data.n)} if is_df_free else {}

    def covariance() -> dict[tuple[str, str], Array]:
        of_entries = spread.of_entries() + of_df * np.multiply.outer(drift, drift)
        pairs = {("correlation", "correlation"): of_entries / data.n}
        if is_df_free:
            pairs["df", "df"] = errors["df"] ** 2
            pairs["df", "correlation"] = df * of_df * drift / data.n
        return pairs

    return EventEstimate(parameters, errors, len(below) + is_df_free, covariance)


class _CorrelationSpread:
    """The `Spread` of a scale matrix's entries, given that its diagonal is known to be 1."""

    def __init__(self, correlation: Array, free: Spread) -> None:
        self._matrix, self._free = correlation, free
        self._is_off_diagonal = ~np.eye(len(correlation), dtype=bool)
        of_diagonal = 2 * free.inflation * correlation**2 + free.of_size
        self._factor = linalg.cholesky(of_diagonal, lower=True)

    def _explained(self, row: int) -> Array:
        """A column for each entry of a row. Their inner products are what the diagonal explains."""
        checkpoint()
        matrix, free = self._matrix, self._free
        with_diagonal = (
            2 * free.inflation * matrix[:, row, None] * matrix + free.of_size * matrix[row]
        )
        return linalg.solve_triangular(self._factor, with_diagonal, lower=True)

    def of_each_entry(self) -> Array:
        explained = [np.sum(self._explained(row) ** 2, axis=0) for row in range(len(self._matrix))]
        left = symmetric_part(self._free.of_each_entry(self._matrix) - explained)
        return np.where(self._is_off_diagonal, np.where(left > _ROUNDING, left, np.nan), 0.0)

    def of_entries(self) -> Array:
        parts = np.array([self._explained(row) for row in range(len(self._matrix))])
        left = self._free.of_entries(self._matrix) - np.einsum("imj,kml->ijkl", parts, parts)
        return np.where(np.multiply.outer(self._is_off_diagonal, self._is_off_diagonal), left, 0.0)


def _triangle(below: Array, size: int) -> Array:
    triangle = np.eye(size)
    triangle[np.tril_indices(size, -1)] = below
    return triangle


def _unit_rows(triangle: Array) -> Array:
    return triangle / expand(sqrt(squared_norm(triangle)))


def _loss(below: Array, data: Sample, scores: Array, df: Array) -> tuple[float, Array]:
    """Minus the mean log density of the scores, up to a constant, and its gradient."""
    checkpoint()
    size = scores.shape[1]
    scale = Factor(_unit_rows(node := Node(_triangle(below, size))))
    if df is None:
        terms = -0.5 * scale.quadratic(scores) - scale.half_log_det()
    else:
        terms = log_density(df, scale, scores, 0.0)
    (gradient,) = gradients(terms, -data.weights / data.n, {"triangle": node}).values()
    return -data.mean(terms.value), gradient[np.tril_indices(size, -1)]
