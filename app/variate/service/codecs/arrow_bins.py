"""Lets pyarrow open a table that has a column from `pandas.cut`: a dictionary of intervals.

Arrow's format cannot say that a dictionary's values have an extension type. So a process that has
loaded pandas' types fails on the whole schema, and any reply with that column would fail in the
client. The schema is edited to give the type a name that nobody has registered.
"""

from mmap import mmap

import pyarrow as pa

from variate.service.codecs.arrow_framing import find_schema, refusing_damage
from variate.service.codecs.json_document import Body

# The numbers of fields in Arrow's Schema.fbs.
_SCHEMA_FIELDS, _DICTIONARY, _METADATA, _VALUE = 1, 4, 6, 1
# An extension type has two pairs of metadata. The bound stops damaged pointers from costing time.
_MOST_PAIRS = 16
_KEY, _NAME, _MASK = b"ARROW:extension:name", b"pandas.interval", b"binned.interval"


def has_bins(schema: pa.Schema) -> bool:
    return any(map(pa.types.is_dictionary, schema.types)) and any(
        pa.types.is_dictionary(field.type) and _extension_of(field) == _NAME for field in schema
    )


def mask_bins(body: Body) -> Body | bytearray:
    """The body with the edited schema."""
    edited = body if isinstance(body, mmap) else bytearray(body)
    with refusing_damage():
        schema, span = find_schema(body)
        for field in schema.children(_SCHEMA_FIELDS):
            pairs = field.children(_METADATA) if field.has(_DICTIONARY) else ()
            for pair, _ in zip(pairs, range(_MOST_PAIRS), strict=False):
                text = pair.text(_VALUE)
                place = slice(span.start + text.start, span.start + text.stop)
                if len(text) == len(_NAME) and edited[place] == _NAME:
                    edited[place] = _MASK
    return edited


def as_intervals(table: pa.Table) -> pa.Table:
    """The table with each masked column decoded to plain intervals, which pandas can read."""
    for position, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and _extension_of(field) == _MASK:
            plain = field.with_type(field.type.value_type)
            plain = plain.with_metadata(field.metadata | {_KEY: _NAME})
            table = table.set_column(position, plain, decoded(table.column(position)))
    return table


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A dictionary's values, row by row. Arrow's own cast does not take nested ones."""
    chunks = [chunk.dictionary.take(chunk.indices) for chunk in column.chunks]
    return pa.chunked_array(chunks, column.type.value_type)


def _extension_of(field: pa.Field) -> bytes | None:
    name: bytes | None = (field.metadata or {}).get(_KEY)
    return name
