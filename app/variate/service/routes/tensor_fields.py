"""Fills a request's tensor fields with tensors, from its JSON or from its table."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from variate.registry import DISTRIBUTIONS, FAMILIES, MULTIVARIATE_FAMILIES
from variate.runtime.errors import InvalidInput, Path
from variate.runtime.tiles import Shape
from variate.service.codecs.arrow_column import (
    TIME_UNITS,
    ColumnOptions,
    read_column,
    read_event_column,
)
from variate.service.codecs.arrow_table import Table
from variate.service.codecs.json_document import TensorText
from variate.service.codecs.json_lists import read_lists
from variate.service.codecs.json_text import read_text
from variate.service.schema.fields import COTANGENT, Booleans
from variate.service.schema.models import ABSENT, RequestModel, TensorField
from variate.service.settings import Limits

_PLAIN = {**FAMILIES, **MULTIVARIATE_FAMILIES}
_BAD_COLUMN = 'must be a number, a list of numbers or {"column": NAME}, with "unit" for a duration'


class TensorFields:
    """JSON tensors are read at once. Columns are read by `fill_columns`, but have shapes now."""

    def __init__(self, request: RequestModel, table: Table | None, limits: Limits) -> None:
        self._table = table
        self._limits = limits
        self._columns: dict[Path, tuple[TensorField, str, str | None]] = {}
        self.shapes: dict[str, Shape] = {}
        self.parsed_values = 0
        fields = vars(request)
        if "distribution" in fields and "value" in fields:
            kind = DISTRIBUTIONS[fields["distribution"].family]
            fields["value"].event_rank = kind.formulas.event_rank
        found = list(_fields_in(request, ()))
        families = (_PLAIN.get(siblings.get("family", "")) for _, _, siblings in found)
        self._is_discrete = all(family.formulas.discrete for family in families if family)
        for path, field, siblings in found:
            try:
                is_alone = all(siblings[name].sent is ABSENT for name in field.partners)
                self._fill(path, field, stands_for_pair=bool(field.partners) and is_alone)
            except InvalidInput as error:
                raise error.under(*path) from None

    @property
    def column_names(self) -> set[str]:
        return {name for _, name, _ in self._columns.values()}

    def fill_plain_columns(self, table: Table) -> bool:
        """Fill the columns the quick way, if each is a plain column of doubles."""
        if any(field.event_rank or unit for field, _, unit in self._columns.values()):
            return False
        if (tensors := table.read_doubles(self.column_names)) is None:
            return False
        for field, name, _ in self._columns.values():
            field.tensor = tensors[name]
        return True

    def fill_columns(self, columns: pa.Table, *, may_copy: bool) -> None:
        for path, (field, name, unit) in self._columns.items():
            options = ColumnOptions(self._takes_booleans(field), unit)
            if path == (COTANGENT.name,):
                field.event_rank = _list_depth(columns[name].type)
            try:
                if field.event_rank:
                    field.tensor = read_event_column(columns[name], field.event_rank, options)
                else:
                    field.tensor = read_column(columns[name], options, may_copy=may_copy)
            except InvalidInput as error:
                raise error.under(*path) from None

    def _fill(self, path: Path, field: TensorField, stands_for_pair: bool) -> None:
        sent = field.sent
        if sent is None or sent is ABSENT:
            sent = self._default(path, field, stands_for_pair)
        if sent is ABSENT:
            return
        if isinstance(sent, dict):
            name, unit = _column_reference(sent)
            if self._table is None:
                raise InvalidInput((), "names a column, but the body is not an Arrow table")
            self._table.require(name)
            self._columns[path] = field, name, unit
            shape: Shape = (self._table.rows,)
        else:
            read = read_text if isinstance(sent, TensorText) else read_lists
            tensor = read(sent, self._limits, booleans=self._takes_booleans(field))
            field.tensor = tensor.with_event_rank(field.event_rank)
            shape = field.tensor.shape
            self.parsed_values += field.tensor.values.size
        # A cotangent has the result's event axes too, and is checked against the result.
        if shape and path != (COTANGENT.name,):
            self.shapes[".".join(map(str, path))] = shape

    def _takes_booleans(self, field: TensorField) -> bool:
        if field.booleans is Booleans.IF_DISCRETE:
            return self._is_discrete
        return field.booleans is Booleans.ALWAYS

    def _default(self, path: Path, field: TensorField, stands_for_pair: bool) -> Any:
        """What a tensor means when it is null or left out."""
        if field.sent is None and not field.required:
            # Generated clients write null for each field that they do not set.
            return None if stands_for_pair and not field.event_rank else ABSENT
        if field.sent is None:
            return None
        if self._table is None:
            if field.required:
                raise InvalidInput((), "is required")
            return ABSENT
        name = ".".join(map(str, path)).removeprefix("distribution.")
        in_table = stands_for_pair and name in self._table.names
        return {"column": name} if field.required or in_table else ABSENT


def _list_depth(kind: pa.DataType) -> int:
    return (
        1 + _list_depth(kind.value_type) if kind.num_fields and hasattr(kind, "value_type") else 0
    )


def _column_reference(sent: dict[str, Any]) -> tuple[str, str | None]:
    name, unit = sent.get("column"), sent.get("unit")
    if not isinstance(name, str) or sent.keys() - {"column", "unit"}:
        raise InvalidInput((), _BAD_COLUMN)
    if unit not in (None, *TIME_UNITS):
        raise InvalidInput(("unit",), f"must be one of {', '.join(TIME_UNITS)}")
    return name, unit


def _fields_in(node: Any, path: Path) -> Iterator[tuple[Path, TensorField, dict[str, Any]]]:
    """Each field with its path, and the fields of the object that holds it."""
    fields = vars(node)
    for name, value in fields.items():
        if type(value) is TensorField:
            yield (*path, name), value, fields
        elif RequestModel in type(value).__mro__:
            yield from _fields_in(value, (*path, name))
        elif type(value) is dict:
            tensors = ((key, x) for key, x in value.items() if type(x) is TensorField)
            yield from (((*path, name, key), x, fields) for key, x in tensors)
        elif path and type(value) is list:
            for number, item in enumerate(value):
                yield from _fields_in(item, (*path, name, number))
