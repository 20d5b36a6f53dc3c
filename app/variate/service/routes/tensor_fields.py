"""Fills a request's tensor fields with tensors, from its JSON or from its table."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from variate.registry import DISTRIBUTIONS
from variate.runtime.errors import InvalidInput, Path
from variate.runtime.tiles import Shape
from variate.service.codecs.arrow_column import read_column, read_event_column
from variate.service.codecs.arrow_table import Table
from variate.service.codecs.json_document import TensorText
from variate.service.codecs.json_flags import as_numbers
from variate.service.codecs.json_lists import read_lists
from variate.service.codecs.json_text import read_text
from variate.service.schema.fields import CENSORED
from variate.service.schema.models import ABSENT, RequestModel, TensorField
from variate.service.settings import Limits

_FLAGS = (CENSORED.name,)


class TensorFields:
    """JSON tensors are read at once. Columns wait for `fill_columns`, but their shape is known."""

    def __init__(self, request: RequestModel, table: Table | None, limits: Limits) -> None:
        self._table = table
        self._limits = limits
        self._waiting: dict[Path, tuple[TensorField, str]] = {}
        self.shapes: dict[str, Shape] = {}
        self.parsed_values = 0
        fields = vars(request)
        if "distribution" in fields and "value" in fields:
            kind = DISTRIBUTIONS[fields["distribution"].family]
            fields["value"].event_rank = kind.formulas.event_rank
        for path, field, siblings in _fields_in(request, ()):
            try:
                self._fill(path, field, siblings[field.partner] if field.partner else None)
            except InvalidInput as error:
                raise error.under(*path) from None

    @property
    def column_names(self) -> set[str]:
        return {name for _, name in self._waiting.values()}

    def fill_columns(self, columns: pa.Table, *, may_copy: bool) -> None:
        for path, (field, name) in self._waiting.items():
            try:
                if field.event_rank:
                    field.tensor = read_event_column(columns[name], field.event_rank)
                else:
                    field.tensor = read_column(
                        columns[name], may_copy=may_copy, may_be_boolean=path == _FLAGS
                    )
            except InvalidInput as error:
                raise error.under(*path) from None

    def _fill(self, path: Path, field: TensorField, partner: TensorField | None) -> None:
        sent = field.sent
        if sent is None or sent is ABSENT:
            sent = self._intended(path, field, partner)
        if sent is ABSENT:
            return
        if isinstance(sent, dict):
            name = sent.get("column")
            if len(sent) != 1 or not isinstance(name, str):
                raise InvalidInput((), 'must be a number, a list of numbers or {"column": NAME}')
            if self._table is None:
                raise InvalidInput((), "names a column, but the body is not an Arrow table")
            self._table.require(name)
            self._waiting[path] = field, name
            shape: Shape = (self._table.rows,)
        else:
            sent = as_numbers(sent) if path == _FLAGS else sent
            read = read_text if isinstance(sent, TensorText) else read_lists
            field.tensor = read(sent, self._limits).with_event_rank(field.event_rank)
            shape = field.tensor.shape
            self.parsed_values += field.tensor.values.size
        if shape:
            self.shapes[".".join(map(str, path))] = shape

    def _intended(self, path: Path, field: TensorField, partner: TensorField | None) -> Any:
        """What a bare null, or leaving the tensor out, stands for."""
        if field.sent is None and not field.required:
            # Generated clients write null for each field that they do not set.
            return None if partner and partner.sent is ABSENT else ABSENT
        if field.sent is None:
            return None
        if self._table is None:
            if field.required:
                raise InvalidInput((), "is required")
            return ABSENT
        name = ".".join(map(str, path)).removeprefix("distribution.")
        on_offer = partner and partner.sent is ABSENT and name in self._table.names
        return {"column": name} if field.required or on_offer else ABSENT


def _fields_in(node: Any, path: Path) -> Iterator[tuple[Path, TensorField, dict[str, Any]]]:
    """Each field with its path, and the fields of the object that it stands in."""
    fields = vars(node)
    for name, value in fields.items():
        if type(value) is TensorField:
            yield (*path, name), value, fields
        elif RequestModel in type(value).__mro__:
            yield from _fields_in(value, (*path, name))
        elif path and type(value) is list:
            for number, item in enumerate(value):
                yield from _fields_in(item, (*path, name, number))
