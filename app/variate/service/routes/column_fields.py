"""The tensor fields of a request that name columns of its table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from variate.runtime.errors import InvalidInput
from variate.runtime.tensors import Tensor
from variate.service.codecs.arrow_column import TIME_UNITS, ColumnOptions, read_column
from variate.service.codecs.arrow_events import (
    ListColumn,
    event_tensor,
    list_column,
    row_shape,
    stacked,
)
from variate.service.codecs.arrow_table import Table
from variate.service.settings import Limits

_BAD_REFERENCE = (
    'must be a number, a list of numbers, {"column": NAME} or {"columns": [NAMES]}, '
    'with "unit" for a duration'
)


class ColumnField(NamedTuple):
    """One column, or with `is_stack` several that are the entries of a vector.

    A row has `event_rank` axes, and before those up to `batch_rank` more.
    """

    names: list[str]
    rows: int
    is_stack: bool
    options: ColumnOptions
    event_rank: int
    batch_rank: int

    @property
    def is_plain(self) -> bool:
        """Whether it is one column of numbers, with no unit."""
        return not (self.is_stack or self.event_rank or self.batch_rank or self.options.unit)

    @classmethod
    def of(
        cls, sent: Mapping[str, Any], table: Table | None, booleans: bool, ranks: tuple[int, int]
    ) -> "ColumnField":
        # Generated clients write null for each field that they do not set.
        keys = {key for key in sent if sent[key] is not None} - {"unit"}
        names: Any = sent["columns"] if keys == {"columns"} else [sent.get("column")]
        is_list = type(names) is list and names and all(type(name) is str for name in names)
        if not is_list or len(keys) != 1 or sent.keys() - {"column", "columns", "unit"}:
            raise InvalidInput((), _BAD_REFERENCE)
        if (unit := sent.get("unit")) not in (None, *TIME_UNITS):
            raise InvalidInput(("unit",), f"must be one of {', '.join(TIME_UNITS)}")
        if table is None:
            raise InvalidInput((), "names a column, but the body is not an Arrow table")
        for name in dict.fromkeys(names):
            table.require(name)
        return cls(names, table.rows, "columns" in keys, ColumnOptions(booleans, unit), *ranks)

    def open(self, columns: pa.Table, limits: Limits) -> ListColumn:
        """The column, with its type and the lengths of its lists checked."""
        opened = {}
        for position, name in enumerate(self.names):
            try:
                if name not in opened:
                    opened[name] = list_column(columns[name], self.options, limits.max_rank)
            except InvalidInput as error:
                raise error.under(*(("columns", position) if self.is_stack else ())) from None
        found = [opened[name] for name in self.names]
        return stacked(found) if self.is_stack else found[0]

    def tensor(self, columns: pa.Table, column: ListColumn, size: int, *, may_copy: bool) -> Tensor:
        """The tensor of the opened column. `size` is for the axes whose length no row shows."""
        ranks = range(self.event_rank, self.event_rank + self.batch_rank + 1)
        if not (shape := row_shape(column, ranks, size)):
            return read_column(columns[self.names[0]], self.options, may_copy=may_copy)
        return event_tensor(column, (len(columns), *shape), self.event_rank)
