"""Fills a request's tensor fields with tensors, from its JSON or from its table."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from variate.core.operations import EVENT_SHAPED, QUANTILES
from variate.families.bases.scale_matrix import cubic_cost
from variate.registry import FAMILIES, MULTIVARIATE_FAMILIES
from variate.runtime.errors import InvalidInput, Path
from variate.runtime.tiles import Shape
from variate.service.codecs.arrow_table import Table
from variate.service.codecs.json_document import TensorText
from variate.service.codecs.json_lists import read_lists
from variate.service.codecs.json_text import read_text
from variate.service.routes.column_fields import ColumnField
from variate.service.schema.fields import COTANGENT, Booleans
from variate.service.schema.models import ABSENT, ComposedModel, RequestModel, TensorField
from variate.service.schema.nesting import event_rank, mark_taken_axes
from variate.service.settings import Limits

_PLAIN = {**FAMILIES, **MULTIVARIATE_FAMILIES}


class TensorFields:
    """JSON tensors are read at once. Columns are read by `fill_columns`, but have shapes now."""

    def __init__(
        self, operation: str, request: RequestModel, table: Table | None, limits: Limits
    ) -> None:
        self._table = table
        self._limits = limits
        self._columns: dict[Path, tuple[TensorField, ColumnField]] = {}
        self._event_sizes: list[int] = []
        self.shapes: dict[str, Shape] = {}
        self.parsed_values = 0
        fields = vars(request)
        rank = 0
        for name, node in fields.items():
            if ComposedModel in type(node).__mro__:
                with _faults_under((name,)):
                    mark_taken_axes(node)
        if "distribution" in fields:
            rank = event_rank(fields["distribution"])
            if "value" in fields and operation not in (*QUANTILES, "expected_shortfall"):
                fields["value"].event_rank = rank
        elif (start := fields.get("start")) or fields.get("family") in MULTIVARIATE_FAMILIES:
            kind = MULTIVARIATE_FAMILIES.get(fields["family"])
            fields["value"].event_rank = kind.formulas.event_rank if kind else event_rank(start)
            for name, field in (fields["fixed"] or {}).items():
                if kind and name in kind.parameters:
                    field.event_rank = kind.parameters[name].event_rank
        # A column of cotangents has a row for each event of the result.
        self._result_rank = rank * (2 if operation == "covariance" else operation in EVENT_SHAPED)
        found = list(_fields_in(request, ()))
        families = (_PLAIN.get(siblings.get("family", "")) for _, _, siblings in found)
        is_discrete = all(family.formulas.discrete for family in families if family)
        has_quantiles = any(name in QUANTILES for name in fields.get("outputs") or ())
        self._has_discrete_points = is_discrete and not has_quantiles
        for path, field, siblings in found:
            try:
                is_alone = all(siblings[name].sent is ABSENT for name in field.partners)
                self._fill(path, field, stands_for_pair=bool(field.partners) and is_alone)
            except InvalidInput as error:
                raise error.under(*path) from None
        self._fields = [field for _, field, _ in found]
        self.has_events = bool(rank or any(x.event_rank or x.taken_axes for x in self._fields))

    def checked_event_costs(self) -> tuple[int, int, int]:
        """What validating the tensors takes, if no event of theirs is past the limit.

        That is the entries that the taken axes give each element of the batch, and the nanoseconds
        and the numbers of the matrices' factors.
        """
        taken: Shape = ()
        nanoseconds = numbers = widest = 0
        for field in (x for x in self._fields if x.tensor is not None):
            shape, event = field.tensor.shape, field.tensor.event_shape
            own = shape[max(len(shape) - field.taken_axes, 0) :]
            taken = tuple(map(max, zip_longest(taken, own[::-1], fillvalue=1)))
            widest = max(widest, math.prod(event))
            if len(event) == 2 and event[0] == event[1]:
                nanoseconds += field.tensor.size * cubic_cost(event[0])
                numbers += field.tensor.size * math.prod(event)
        for size in (widest, math.prod(taken)):
            self._limits.check("max_event_size", size, "The count of numbers in one event")
        return math.prod(taken), nanoseconds, numbers

    @property
    def column_names(self) -> set[str]:
        return {name for _, source in self._columns.values() for name in source.names}

    def fill_plain_columns(self, table: Table) -> bool:
        """Fill the columns the quick way, if each is a plain column of doubles."""
        if not all(source.is_plain for _, source in self._columns.values()):
            return False
        if (tensors := table.read_doubles(self.column_names)) is None:
            return False
        for field, source in self._columns.values():
            field.tensor = tensors[source.names[0]]
        return True

    def fill_columns(self, columns: pa.Table, *, may_copy: bool) -> int:
        """Returns the count of numbers in the columns of vectors and matrices, once converted."""
        opened, numbers = {}, 0
        for path, (_, source) in self._columns.items():
            with _faults_under(path):
                opened[path] = source.open(columns, self._limits)
        # A column that has no list at all takes its size from another input.
        sizes = [*self._event_sizes, *(n for column in opened.values() for n in column.sizes[:1])]
        size = next(filter(None, sizes), 1)
        for path, (field, source) in self._columns.items():
            with _faults_under(path):
                field.tensor = source.tensor(columns, opened[path], size, may_copy=may_copy)
            if len(axes := field.tensor.shape + field.tensor.event_shape) > 1:
                numbers += math.prod(axes)
        return numbers

    def _fill(self, path: Path, field: TensorField, stands_for_pair: bool) -> None:
        sent = field.sent
        if sent is None or sent is ABSENT:
            sent = self._default(path, field, stands_for_pair)
        if sent is ABSENT:
            return
        if isinstance(sent, dict):
            taken = self._result_rank if path == (COTANGENT.name,) else field.taken_axes
            ranks = field.event_rank, taken
            source = ColumnField.of(sent, self._table, self._takes_booleans(field), ranks)
            self._columns[path] = field, source
            shape: Shape = (source.rows,)
        else:
            read = read_text if isinstance(sent, TensorText) else read_lists
            tensor = read(sent, self._limits, booleans=self._takes_booleans(field))
            # The operation refuses a value with too few axes, unless it is not offered at all.
            is_short = path == ("value",) and len(tensor.shape) < field.event_rank
            field.tensor = tensor if is_short else tensor.with_event_rank(field.event_rank)
            shape = field.tensor.shape[: max(len(field.tensor.shape) - field.taken_axes, 0)]
            self._event_sizes += field.tensor.event_shape[:1]
            self.parsed_values += field.tensor.values.size
        # A cotangent has the result's event axes too, and is checked against the result.
        if shape and path != (COTANGENT.name,):
            self.shapes[".".join(map(str, path))] = shape

    def _takes_booleans(self, field: TensorField) -> bool:
        if field.booleans is Booleans.IF_DISCRETE:
            return self._has_discrete_points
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


@contextmanager
def _faults_under(path: Path) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise error.under(*path) from None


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
