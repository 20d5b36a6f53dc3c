"""One call of an operation, from the bytes of its request to a job that is safe to run."""

import math
from typing import Any
from urllib.parse import parse_qs

import pyarrow as pa
from pydantic import ValidationError

from variate.runtime.backward import Backward
from variate.runtime.errors import InvalidInput, TooLarge, shortened
from variate.runtime.job import Job
from variate.runtime.tiles import Shape, broadcast
from variate.serialization import from_dict
from variate.service.codecs.arrow_reply import Dtype
from variate.service.codecs.arrow_table import Table
from variate.service.codecs.json_document import Body, read_document
from variate.service.codecs.media import ARROW_STREAM, JSON
from variate.service.routes import backward_replies
from variate.service.routes.tensor_fields import TensorFields
from variate.service.schema.endpoints import ENDPOINTS, Endpoint
from variate.service.schema.faults import invalid_input
from variate.service.schema.fields import GROUP_BY, OBSERVATION, START, FieldKind
from variate.service.schema.fitting import Keys
from variate.service.schema.models import (
    ABSENT,
    ComposedModel,
    DistributionModel,
    TensorField,
)
from variate.service.schema.nesting import count_parts
from variate.service.schema.reductions import ReductionJob
from variate.service.settings import Limits

_PLAIN_LISTS = {"columns"} | {
    f.name for endpoint in ENDPOINTS.values() for f in endpoint.fields if f.kind is FieldKind.NAMES
}
# Validating a composed distribution runs its formulas. These are the time for each part and
# element, and each part's fixed cost in elements.
_PART_NS, _PART_ELEMENTS = 200, 500
_COPIED_BYTES_PER_NS = 8
_NS_PER_EVENT_NUMBER = 10
# No more can have a reply that is computed whole, and a stream must be validated before it begins.
_MOST_UNVALIDATED_ROWS = 2**22
# A double, and whether it is missing.
BYTES_PER_NUMBER = 9


class Call:
    """Making one costs time in proportion to the body. `prepare` costs up to `preparation_size`."""

    def __init__(
        self, endpoint: Endpoint, body: Body, query: bytes, media: tuple[str, str], limits: Limits
    ) -> None:
        self.endpoint = endpoint
        self.reply_media = JSON if endpoint.operation.is_reduction else media[1]
        self.kept: pa.Table | None = None
        self._keys: Keys | None = None
        self._accepted_media = media[1]
        self._limits = limits
        self._table = Table(body, limits) if media[0] == ARROW_STREAM else None
        document = read_document(self._request_text(body, query), limits, _PLAIN_LISTS)
        if isinstance(document, dict) and None in document.values():
            document = {
                k: v for k, v in document.items() if v is not None or k not in endpoint.options
            }
        try:
            request = endpoint.validate(document)
        except ValidationError as error:
            raise invalid_input(error, endpoint.model) from None
        self._fields = dict(vars(request))
        for name in endpoint.operation.also_needs(self._fields):
            self._fields[name].required = True
        self._validate_args = self._fields.pop("validate_args")
        self._keep = self._fields.pop("keep")
        self.dtype: Dtype = self._fields.pop("dtype", "float64")
        if self.dtype != "float64" and self.reply_media == JSON:
            raise InvalidInput(("dtype",), f"needs an Arrow reply: send Accept: {ARROW_STREAM}")
        self._key_names = self._checked_key_names()
        parts = 0
        for node in self._fields.values():
            if ComposedModel in type(node).__mro__:
                parts += count_parts(node, limits)
        self._tensors = TensorFields(endpoint.operation.name, request, self._table, limits)
        # Checked before any rule is, since a rule between two inputs walks their common shape.
        shape = broadcast(self._tensors.shapes)
        if endpoint.operation.is_reduction:
            self._check_sum(shape, *endpoint.operation.term_limit)
        else:
            check_result_size(limits, self.reply_media, shape, 1)
        self.preparation_size = math.prod(shape) + (self._table.plain_bytes if self._table else 0)
        if parts:
            self.preparation_size += parts * (math.prod(shape) + _PART_ELEMENTS) * _PART_NS
        # What the inputs hold from here on: the body, and what is parsed or decompressed from it.
        self.memory = len(body) + BYTES_PER_NUMBER * self._tensors.parsed_values
        self._batch_work = self.preparation_size - (self._table.plain_bytes if self._table else 0)
        if self._tensors.has_events and not self._table:
            self._price_events()
        # The time that a job takes to copy and convert its columns, tile by tile.
        self.copying_ns = 0
        # At most, what the kept columns add to the reply.
        self.kept_bytes = self._table.plain_bytes if self._table and self._keep else 0
        # What `prepare_unvalidated` costs, if this call can leave its rules to the job.
        self.unvalidated_ns: int | None = None
        # Whether `read_events` must come before `prepare`.
        self.has_events = self._table is not None and self._tensors.has_events
        if table := self._table:
            self.memory += table.inflated_bytes + table.plain_bytes * table.is_small
            self.copying_ns = table.plain_bytes // (1 if self._keep else _COPIED_BYTES_PER_NS)
            is_plain = not (parts or table.inflated_bytes or endpoint.operation.is_reduction)
            is_plain &= not self.has_events
            if is_plain and self.reply_media != JSON and table.rows <= _MOST_UNVALIDATED_ROWS:
                self.unvalidated_ns = table.reading_ns(self._column_names)

    @property
    def echoed(self) -> dict[str, Any]:
        return {name: self._fields[name] for name in self.endpoint.operation.echoes}

    def read_events(self) -> None:
        """Read a table of vectors or matrices, whose sizes only then add to the call's costs.

        A null row takes one bit of the body, but a whole event once converted or factorised.
        """
        numbers = self._read_table(may_copy=False)
        self.memory += BYTES_PER_NUMBER * numbers
        self.preparation_size += _NS_PER_EVENT_NUMBER * numbers
        self._price_events()

    def _price_events(self) -> None:
        """Add what validation takes: it factorises each matrix, and keeps the factor."""
        entries, nanoseconds, numbers = self._tensors.checked_event_costs()
        self.preparation_size += (entries - 1) * self._batch_work + nanoseconds
        self.memory += BYTES_PER_NUMBER * numbers

    def prepare(self) -> Job | ReductionJob:
        """Read the columns, and validate every input."""
        return self._job(self._validate_args, may_copy=bool(self._table and self._table.is_small))

    def prepare_unvalidated(self) -> Job | None:
        """A job that checks each tile's rules as it computes it, and reads each column only once.

        None if anything is amiss: then `prepare` finds the error that comes first.
        """
        try:
            job = self._job(validate_args=False, may_copy=False)
        except (InvalidInput, TooLarge):
            return None
        if type(job) is not Job or job.rules is None or not job.size:
            return None
        job.is_strict = self._validate_args
        return job

    @property
    def _column_names(self) -> set[str]:
        return {*self._tensors.column_names, *self._keep, *self._key_names}

    def _read_table(self, *, may_copy: bool) -> int:
        """Returns the count of numbers in its columns of vectors and matrices."""
        if self._keep:
            self._check_keep()
        # Joining each column once is the quicker way for a call that passes over it many times.
        is_read_once = not (may_copy or self._keep or self._key_names)
        if not self._table or (is_read_once and self._tensors.fill_plain_columns(self._table)):
            return 0
        columns = self._table.read(self._column_names)
        self.kept = columns.select(list(dict.fromkeys(self._keep))) if self._keep else None
        if self._key_names:
            self._keys = Keys(columns.select(self._key_names), self._accepted_media)
        return self._tensors.fill_columns(columns, may_copy=may_copy)

    def _job(self, validate_args: bool, *, may_copy: bool) -> Job | ReductionJob:
        if not self.has_events:
            self._read_table(may_copy=may_copy)
        arguments = {
            name: _argument(name, node, validate_args) for name, node in self._fields.items()
        }
        if "distribution" in arguments:
            arguments["batch"] = arguments.pop("distribution")
        if GROUP_BY.name in arguments:
            arguments |= {GROUP_BY.name: self._keys, "limits": self._limits}
        job = self.endpoint.operation.job(**arguments)
        if isinstance(job, ReductionJob):
            self._limits.check("max_json_result", job.numbers, "The count of numbers in the reply")
            return job
        if not isinstance(job, Backward):
            self._check_reply(job, job.output_width)
            return job
        self._check_reply(job.job, 1)
        if self.reply_media == JSON:
            return backward_replies.in_json(job, self.echoed, self._limits)
        return backward_replies.in_arrow(job, self.echoed, self._limits, self.kept, self.dtype)

    def _check_reply(self, job: Job, width: int) -> None:
        for shape in job.event_shapes.values():
            self._limits.check(
                "max_event_size", math.prod(shape), "The count of numbers in one event"
            )
        check_result_size(self._limits, self.reply_media, job.shape, width)
        if self.kept is not None:
            self._check_kept_beside(job, len(self.kept))

    def _request_text(self, body: Body, query: bytes) -> Body:
        in_query = (
            parse_qs(query.decode("latin-1"), encoding="latin-1").get("request") if query else None
        )
        if self._table is None:
            if in_query:
                raise InvalidInput((), "The query parameter 'request' goes with an Arrow body only")
            return body
        if in_query and len(in_query) > 1:
            raise InvalidInput((), "The query parameter 'request' is given more than once")
        text = in_query[0].encode("latin-1") if in_query else self._table.request
        if text is None:
            detail = "A table needs a JSON 'request', in the query or in its schema's metadata"
            raise InvalidInput((), detail)
        return text

    def _checked_key_names(self) -> list[str]:
        names = self._fields.get(GROUP_BY.name) or []
        for position, name in enumerate(names):
            if self._table is None:
                detail = (
                    "needs an Arrow table as the body. In JSON, give value a list for each group"
                )
                raise InvalidInput((GROUP_BY.name,), detail)
            try:
                self._table.require(name)
            except InvalidInput as error:
                raise error.under(GROUP_BY.name, position) from None
        return list(dict.fromkeys(names))

    def _check_sum(self, shape: Shape, setting: str, what: str) -> None:
        self._limits.check(setting, math.prod(filter(None, shape)), what)
        idle = set(self._table.names) - self._tensors.column_names if self._table else set()
        for name in (field.name for field in OBSERVATION):
            if name in idle and self._fields[name].sent is ABSENT:
                detail = (
                    "is a column of the table that the request does not mention: "
                    f'send {{"column": "{name}"}} to use it, or null to leave it out'
                )
                raise InvalidInput((name,), detail)

    def _check_keep(self) -> None:
        for position, name in enumerate(self._keep):
            if self._table is None or self.reply_media == JSON:
                raise InvalidInput(
                    ("keep",), "needs an Arrow table as the body, and an Arrow reply"
                )
            try:
                self._table.require(name)
            except InvalidInput as error:
                raise error.under("keep", position) from None

    def _check_kept_beside(self, job: Job, rows: int) -> None:
        if job.size != rows:
            detail = f"needs one result for each of the {rows} rows, not shape {list(job.shape)}"
            raise InvalidInput(("keep",), detail)
        for position, name in enumerate(self._keep):
            if name in job.outputs:
                detail = f"is {shortened(name)!r}, which is also the name of an output"
                raise InvalidInput(("keep", position), detail)


def check_result_size(limits: Limits, media: str, shape: Shape, width: int) -> None:
    """Refuse a result of this shape, with `width` numbers an element, if it is past a limit."""
    limits.check("max_rank", len(shape), "The rank of the result")
    # Empty axes count as 1, since the others still make lists in the reply, or are indexed.
    size = math.prod(filter(None, shape))
    counted = "" if all(shape) else ", with each empty axis counted as 1,"
    if media == JSON:
        what = f"The count of numbers in the JSON reply (Arrow takes more){counted}"
        limits.check("max_json_result", size * width, what)
    else:
        limits.check("max_arrow_result", size, f"The count of elements in the result{counted}")


def _argument(name: str, node: Any, validate_args: bool) -> Any:
    """A field of the request, as the operation's job takes it."""
    if DistributionModel not in type(node).__mro__:
        return node.tensor if type(node) is TensorField else node
    try:
        distribution = from_dict(_description(node), validate_args=validate_args)
    except InvalidInput as error:
        raise error.under(name) from None
    return distribution if name == START.name else distribution.batch


def _description(node: Any) -> Any:
    """A part of a distribution as `from_dict` takes it, with tensors in place of their text."""
    if type(node) is TensorField:
        return node.tensor
    if type(node) is list:
        return list(map(_description, node))
    if type(node) is str:
        return node
    fields = ((name, _description(child)) for name, child in vars(node).items())
    return {name: child for name, child in fields if child is not None}
