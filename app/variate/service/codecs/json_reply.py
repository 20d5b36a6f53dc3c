"""Writes JSON whose tensors go straight from their arrays to text."""

from collections.abc import Iterator
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from variate.numerics.arithmetic.array import any_of
from variate.runtime.tensors import Dense, Doubles, Flags
from variate.runtime.tiles import Shape

PIECE_SIZE = 32_768

# Python spells out this many numbers sooner than NumPy starts to.
_FEW = 32
_LONGEST_LIST_OF_TENSORS, _ITEMS_A_PIECE = 64, 4096
_WORDS = np.array([b'"NaN"', b'"Infinity"', b'"-Infinity"', b"null"], object)
_MISSING = 3
_SHORT_WORDS = np.array([b'"N\1"', b'"I\2"', b'"-\3"', b"null"], "S4")
_LEFT_OUT = {b"\1": b"aN", b"\2": b"nfinity", b"\3": b"Infinity"}


def item_count(shape: Shape) -> int:
    """The numbers and the inner lists in a tensor's text. An empty tensor can have many lists."""
    return sum(accumulate(shape, mul)) or 1


def encode_whole(document: Any) -> bytes:
    return orjson.dumps(document, lambda x: orjson.Fragment(_text(x.values, x.mask)))


def encode(node: Any) -> Iterator[bytes]:
    """The text of a document in pieces, none of more than `PIECE_SIZE` numbers and lists."""
    if isinstance(node, Dense):
        yield from _tensor(node.values, node.mask)
    elif isinstance(node, dict) and node:
        for number, (key, value) in enumerate(node.items()):
            yield b"%b%b:" % (b"," if number else b"{", orjson.dumps(key))
            yield from encode(value)
        yield b"}"
    elif isinstance(node, list) and node:
        yield from _list(node)
    else:
        yield orjson.dumps(node)


def _list(items: list[Any]) -> Iterator[bytes]:
    """A short list may hold large tensors, and a long one holds only small items."""
    step = 1 if len(items) <= _LONGEST_LIST_OF_TENSORS else _ITEMS_A_PIECE
    for first in range(0, len(items), step):
        yield b"," if first else b"["
        if step == 1:
            yield from encode(items[first])
        else:
            yield encode_whole(items[first : first + step])[1:-1]
    yield b"]"


def _tensor(values: Doubles, missing: Flags | None) -> Iterator[bytes]:
    if (items := item_count(values.shape)) <= PIECE_SIZE:
        yield _text(values, missing)
        return
    rows = PIECE_SIZE * len(values) // items
    for first in range(0, len(values), rows or 1):
        yield b"," if first else b"["
        part = slice(first, first + rows) if rows else first
        part_missing = None if missing is None else missing[part]
        yield from (
            [_text(values[part], part_missing)[1:-1]]
            if rows
            else _tensor(values[part], part_missing)
        )
    yield b"]"


def _text(values: Doubles, missing: Flags | None) -> bytes:
    rows = np.ascontiguousarray(values) if values.ndim else values.item()
    text = orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY)
    if b"n" not in text:
        return text
    # orjson wrote null for every number that is not finite.
    index = (~np.isfinite(values)).ravel().nonzero()[0]
    if missing is None and len(index) <= _FEW:
        numbers = values.take(index).tolist()
        return text.replace(b"null", b"%b") % tuple(
            [_WORDS[(x > 0) + 2 * (x < 0)] for x in numbers]
        )
    non_finite = values.take(index)
    kinds = (non_finite > 0) + 2 * (non_finite < 0)
    if missing is not None:
        kinds += _MISSING * missing.take(index)
    return _with_words(text, kinds) if any_of(kinds != _MISSING) else text


def _with_words(text: bytes, kinds: NDArray[np.int_]) -> bytes:
    """The text with the word of one of `kinds` in place of each null.

    Searching for one byte is many times as fast as for four. So each null is first overwritten
    with its word, shortened to four bytes by a byte that JSON never has.
    """
    edited = bytearray(text)
    starts = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("n"))
    np.ndarray(len(text) - 3, "S4", edited, strides=(1,))[starts] = _SHORT_WORDS[kinds]
    text = bytes(edited)
    for byte, letters in _LEFT_OUT.items():
        text = text.replace(byte, letters)
    return text
