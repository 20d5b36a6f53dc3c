"""A fitted distribution, and how sure its parameters are."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from variate.algorithms.fitting.kinks import score_products
from variate.algorithms.fitting.objective import Objective, member_of
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.search import curvature
from variate.algorithms.likelihood import row_terms
from variate.core.batch import Batch
from variate.core.estimate import Estimate
from variate.core.univariate import Univariate
from variate.numerics.caching import lazy_property
from variate.runtime.errors import InvalidInput
from variate.runtime.reduction import totals
from variate.runtime.tensors import Doubles

Fitted = TypeVar("Fitted", covariant=True)


class Fit(Generic[Fitted]):
    """The `parameters` of greatest likelihood, from rows of total weight `n`.

    The rest takes further passes over the data, so each is worked out when it is first read.
    """

    def __init__(
        self,
        family: type[Univariate],
        make: Callable[..., Fitted],
        rows: Rows,
        estimate: Estimate,
        free: list[str],
    ) -> None:
        self._family, self._make, self._rows = family, make, rows
        self._estimate, self._free = estimate, free

    @property
    def parameters(self) -> dict[str, float]:
        best = self._estimate.parameters
        return {
            name: float(best[name]) for name in self._family.declaration.parameters if name in best
        }

    @property
    def n(self) -> float:
        return self._rows.n

    @property
    def n_missing(self) -> int:
        return self._rows.n_missing

    def __repr__(self) -> str:
        return f"Fit({self.distribution!r}, n={self.n:g})"

    @property
    def distribution(self) -> Fitted:
        return self._distribution

    @property
    def log_likelihood(self) -> float:
        return self._log_likelihood

    # A lazy property can be assigned to, so these two are read through the plain ones above.
    @lazy_property
    def _distribution(self) -> Fitted:
        return self._make(**self.parameters)

    @lazy_property
    def _log_likelihood(self) -> float:
        with np.errstate(all="ignore"):
            return float(totals(row_terms(self._member(), self._rows.tensors))[0])

    @property
    def aic(self) -> float:
        return 2 * (len(self._free) - self.log_likelihood)

    @property
    def standard_error(self) -> dict[str, float | None]:
        """For each parameter that was not fixed. An estimate on the edge of the data has None."""
        errors, _ = self._uncertainty
        return {name: errors.get(name) for name in self._free}

    @property
    def covariance(self) -> dict[str, dict[str, float | None]]:
        errors, correlation = self._uncertainty
        table: dict[str, dict[str, float | None]]
        table = {name: dict.fromkeys(self._free) for name in self._free}
        for a, row in zip(errors, correlation.tolist(), strict=True):
            table[a] |= {b: errors[a] * errors[b] * r for b, r in zip(errors, row, strict=True)}
        return table

    @lazy_property
    def _uncertainty(self) -> tuple[dict[str, float], Doubles]:
        """Standard errors and correlations, which stay in range where a covariance would not."""
        names = [name for name in self._free if name not in self._estimate.on_edge]
        if not names:
            return {}, np.empty((0, 0))
        objective, origin = (
            Objective(self._family, self._rows, self._estimate, names),
            np.zeros(len(names)),
        )
        with np.errstate(all="ignore"):
            jacobian = objective.jacobian(origin)
            information: Doubles | None
            if self._estimate.kink in names:
                information = self._expected_information(names, jacobian)
            else:
                information = curvature(objective, objective.at(origin))
            if information is None or not np.linalg.eigvalsh(information)[0] > 0:
                detail = "gives a likelihood too flat or too sharp at its maximum to be measured"
                raise InvalidInput(("value",), detail)
            inverse = np.linalg.inv(information)
            sizes = np.sqrt(inverse.diagonal())
            errors = jacobian * (sizes / np.sqrt(self.n))
        correlation = (inverse + inverse.T) / 2 / np.outer(sizes, sizes)
        return dict(zip(names, errors.tolist(), strict=True)), correlation

    def _expected_information(self, names: list[str], jacobian: Doubles) -> Doubles:
        """For a unit of weight. How rows come to be censored is unknown, so they must show it."""
        if not self._rows.is_complete:
            return score_products(self._member(), self._rows, names, jacobian) / self.n
        index = [list(self.parameters).index(name) for name in names]
        whole: Doubles = np.array(self._family(**self.parameters).fisher_information())
        return whole[np.ix_(index, index)]

    def _member(self) -> Batch[Univariate]:
        return member_of(self._family, self.parameters)
