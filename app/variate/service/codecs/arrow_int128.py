"""Lets pyarrow open a table that has polars' Int128 or UInt128, which Arrow's format lacks.

pyarrow refuses the whole schema for one such column. Fixed-size binary of 16 bytes has the same
layout, and its type is stored the same way, so the schema is edited to declare that instead.
"""

import struct
from mmap import mmap

from variate.service.codecs.arrow_flatbuffers import Flatbuffer
from variate.service.codecs.arrow_framing import find_schema, refusing_damage
from variate.service.codecs.json_document import Body

# The numbers of fields and of types in Arrow's Schema.fbs.
_SCHEMA_FIELDS, _TYPE_TAG, _TYPE, _CHILDREN, _WIDTH = 1, 2, 3, 5, 0
_INT, _FIXED_SIZE_BINARY = 2, 15
# A field takes at least a pointer to it and a pointer to its layout.
_MIN_FIELD_BYTES = 8


def mask_int128(body: Body) -> tuple[Body | bytearray, set[int]]:
    """The body with the edited schema, and the indices of the columns that had such a type."""
    edited = body if isinstance(body, mmap) else bytearray(body)
    columns = set()
    with refusing_damage():
        schema, span = find_schema(body)
        # Damaged pointers could lead to the same fields again and again.
        visits_left = len(span) // _MIN_FIELD_BYTES
        for index, column in enumerate(schema.children(_SCHEMA_FIELDS)):
            pending = [column]
            while pending:
                field = pending.pop()
                children = list(field.children(_CHILDREN))
                if (visits_left := visits_left - len(children)) < 0:
                    raise IndexError("the schema has more fields than bytes for them")
                pending += children
                if _is_int128(field):
                    width = field.child(_TYPE).position(_WIDTH)
                    edited[span.start + field.position(_TYPE_TAG)] = _FIXED_SIZE_BINARY
                    struct.pack_into("<i", edited, span.start + width, 16)
                    columns.add(index)
    return edited, columns


def _is_int128(field: Flatbuffer) -> bool:
    return field.number(_TYPE_TAG, "<B") == _INT and field.child(_TYPE).number(_WIDTH, "<i") == 128
