"""A fit whose request has been checked, with estimates of its cost. It has read no row yet."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypedDict

import numpy as np

from variate.algorithms.fitting.batch_result import Fits
from variate.algorithms.fitting.breaks import breaks_of
from variate.algorithms.fitting.data import Data
from variate.algorithms.fitting.fit import fit_many, fit_one, measure_shapes
from variate.algorithms.fitting.groups import Grouping, key_columns
from variate.algorithms.fitting.request import Bounds, Options, family_template, start_template
from variate.algorithms.fitting.result import Fit, Fitted, Maker
from variate.algorithms.likelihood import row_cost
from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.runtime.errors import InvalidInput
from variate.runtime.tensors import Numbers

# A typical search takes about this many gradients of the likelihood, and a profile this many more.
_SEARCH_PASSES, _PROFILE_PASSES = 8, 40
_BYTES_WITH_KNOTS, _BYTES_WITHOUT_KNOTS = 2000, 700

# A `value` that a type checker can tell is a batch of data sets.
DataSets: TypeAlias = (
    Sequence[Sequence[Any] | np.ndarray[Any, Any]]
    | np.ndarray[tuple[int, int, *tuple[int, ...]], Any]
)


class FitKeywords(TypedDict, total=False):
    """The keywords of `Distribution.fit`, for its overloads."""

    fixed: Mapping[str, Numbers | None] | None
    weights: Numbers | None
    censored: Numbers | None
    value_upper: Numbers | None
    truncated_below: Numbers | None
    truncated_above: Numbers | None
    free: Sequence[str] | None
    bounds: Bounds | None
    confidence: float | None
    quantiles: Numbers | None
    diagnostics: bool


class FitPlan(Generic[Fitted]):
    """`model` is a family's formulas or a start. `observed` has `value` and the other fields."""

    def __init__(
        self,
        model: type[Formulas] | Batch[Any],
        make: Maker[Fitted],
        observed: Mapping[str, Any],
        *,
        fixed: Mapping[str, Any] | None = None,
        free: Sequence[str] | None = None,
        bounds: Bounds | None = None,
        confidence: Any = None,
        quantiles: Any = None,
        diagnostics: Any = False,
    ) -> None:
        fixed = {name: x for name, x in fixed.items() if x is not None} if fixed else {}
        if isinstance(model, Batch):
            self.template = start_template(model, free, fixed, bounds)
        elif free is None:
            self.template = family_template(model, fixed, bounds)
        else:
            raise InvalidInput(("free",), "goes with `start`. For a family, give `fixed`")
        self.options = Options.checked(confidence, quantiles, diagnostics)
        if diagnostics and self.template.formulas.discrete:
            raise InvalidInput(("diagnostics",), "needs a continuous distribution")
        self._make, self._fields = make, {**observed, **fixed}

    def run(self, group_by: Any = None) -> Fit[Fitted] | Fits[Fitted]:
        if group_by is not None:
            data = self._table()
            columns = key_columns(group_by, data.shape[0])
            grouping = Grouping.of(list(columns.values()))
            keys = {name: x[grouping.first_rows] for name, x in columns.items()}
            return fit_many(self.template, data, self.options, self._make, grouping, keys)
        data = Data(self.template, self._fields, copy=True)
        if len(data.shape) > 1:
            return fit_many(self.template, data, self.options, self._make)
        return fit_one(self.template, data, self.options, self._make)

    def run_grouped(self, grouping: Grouping) -> Fits[Fitted]:
        """For a caller that has its own kinds of key."""
        return fit_many(self.template, self._table(), self.options, self._make, grouping)

    @property
    def numbers_per_fit(self) -> int:
        return sum(map(math.prod, measure_shapes(self.template, self.options).values()))

    @property
    def nanoseconds_per_row(self) -> int:
        template, options = self.template, self.options
        rank, fields = len(template.free), [k for k, x in self._fields.items() if x is not None]
        profiles = 0 if options.confidence is None else rank + len(options.quantiles or ())
        passes = _SEARCH_PASSES + _PROFILE_PASSES * profiles
        return row_cost(template.formulas, fields) * passes * max(rank * (rank + 1) // 2, 1)

    @property
    def bytes_per_searched_row(self) -> int:
        """The working memory of a chunk of small groups. A search at each knot takes the most."""
        return _BYTES_WITH_KNOTS if breaks_of(self.template) else _BYTES_WITHOUT_KNOTS

    def _table(self) -> Data:
        data = Data(self.template, self._fields, copy=False)
        if len(data.shape) != 1:
            raise InvalidInput(("value",), f"must have rank 1 with group_by, not {len(data.shape)}")
        return data
