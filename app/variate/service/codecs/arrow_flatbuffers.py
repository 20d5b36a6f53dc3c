"""Reads the flatbuffers in which Arrow's format keeps its headers and schemas."""

import struct
from collections.abc import Iterator

import flatbuffers


class Flatbuffer:
    """A flatbuffer table whose fields are read by their numbers in Arrow's schema files."""

    def __init__(self, data: bytes, position: int) -> None:
        self._table = flatbuffers.Table(data, position)

    @classmethod
    def root(cls, data: bytes) -> "Flatbuffer":
        return cls(data, struct.unpack_from("<I", data)[0])

    def has(self, field: int) -> bool:
        return bool(self._offset(field))

    def position(self, field: int) -> int:
        """Where in the data a field is stored."""
        return int(self._table.Pos + self._offset(field))

    def number(self, field: int, layout: str) -> int:
        if not self.has(field):
            return 0
        return int(struct.unpack_from(layout, self._table.Bytes, self.position(field))[0])

    def child(self, field: int) -> "Flatbuffer":
        return self._at(self.position(field))

    def children(self, field: int) -> Iterator["Flatbuffer"]:
        return map(self._at, self._vector(field, 4))

    def text(self, field: int) -> range:
        """The positions of a string's bytes."""
        return self._vector(field, 1)

    def structs(self, field: int, layout: str) -> Iterator[tuple[int, ...]]:
        span = self._vector(field, struct.calcsize(layout))
        return struct.iter_unpack(layout, self._table.Bytes[span.start : span.stop])

    def _at(self, pointer: int) -> "Flatbuffer":
        return Flatbuffer(self._table.Bytes, self._table.Indirect(pointer))

    def _vector(self, field: int, item_bytes: int) -> range:
        """The positions of a vector's items."""
        if not (offset := self._offset(field)):
            return range(0)
        start = self._table.Vector(offset)
        return range(start, start + self._table.VectorLen(offset) * item_bytes, item_bytes)

    def _offset(self, field: int) -> int:
        return int(self._table.Offset(4 + 2 * field))
