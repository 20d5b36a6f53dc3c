"""A fitted distribution, and how sure its parameters are."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from variate.algorithms.fitting.kinks import score_products
from variate.algorithms.fitting.objective import Surface
from variate.algorithms.fitting.rows import Rows
from variate.algorithms.fitting.search import curvature
from variate.algorithms.likelihood import row_terms
from variate.core.estimate import Edge, Kink
from variate.numerics.caching import lazy
from variate.runtime.errors import InvalidInput
from variate.runtime.reduction import grand_totals
from variate.runtime.tensors import Doubles

if TYPE_CHECKING:
    from variate.distribution import Distribution

Family = TypeVar("Family", bound="Distribution")


class Fit(Generic[Family]):
    """The `parameters` of greatest likelihood, from rows of total weight `n`.

    The rest takes further passes over the data, so each is worked out when it is first read.
    """

    def __init__(
        self, family: type[Family], rows: Rows, best: Mapping[str, float], free: list[str]
    ) -> None:
        self.parameters = {name: float(best[name]) for name in family.parameters if name in best}
        self.n, self.n_missing = rows.n, rows.n_missing
        self._family, self._rows, self._best, self._free = family, rows, best, free

    def __repr__(self) -> str:
        return f"Fit({self.distribution!r}, n={self.n:g})"

    @lazy
    def distribution(self) -> Family:
        return self._family(**self.parameters)

    @lazy
    def log_likelihood(self) -> float:
        with np.errstate(all="ignore"):
            return float(grand_totals(row_terms(self.distribution, self._rows.tensors))[0])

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

    @lazy
    def _uncertainty(self) -> tuple[dict[str, float], Doubles]:
        """Standard errors and correlations, which stay in range where a covariance would not."""
        names = [name for name in self._free if not isinstance(self._best[name], Edge)]
        if not names:
            return {}, np.empty((0, 0))
        surface, origin = Surface(self._family, self._rows, self._best, names), np.zeros(len(names))
        with np.errstate(all="ignore"):
            stretch = surface.stretch(origin)
            information: Doubles | None
            if any(isinstance(self._best[name], Kink) for name in names):
                information = self._expected_information(names, stretch)
            else:
                information = curvature(surface, surface.at(origin))
            if information is None or not np.linalg.eigvalsh(information)[0] > 0:
                detail = "gives a likelihood too flat or too sharp at its maximum to be measured"
                raise InvalidInput(("value",), detail)
            inverse = np.linalg.inv(information)
            sizes = np.sqrt(inverse.diagonal())
            errors = stretch * (sizes / np.sqrt(self.n))
        correlation = (inverse + inverse.T) / 2 / np.outer(sizes, sizes)
        return dict(zip(names, errors.tolist(), strict=True)), correlation

    def _expected_information(self, names: list[str], stretch: Doubles) -> Doubles:
        """For a unit of weight. How rows come to be censored is unknown, so they must show it."""
        if not self._rows.is_complete:
            return score_products(self.distribution, self._rows, names, stretch) / self.n
        index = [list(self.parameters).index(name) for name in names]
        whole: Doubles = np.array(self.distribution._information())
        return whole[np.ix_(index, index)]
