"""Reads a large tensor from its JSON text in pieces, without building its nested lists."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from variate.runtime.errors import InvalidInput, Unreadable
from variate.runtime.tensors import Dense, Doubles, Flags
from variate.runtime.tiles import Shape
from variate.service.codecs.json_document import TensorText, parse
from variate.service.codecs.json_lists import RAGGED, BadElement, as_doubles, shaped
from variate.service.codecs.json_numbers import NumberParser, new_parser
from variate.service.settings import Limits

# Small enough for the parser's work to stay in cache, and for other threads to get the GIL.
_PIECE_BYTES = 256 * 2**10
_MAX_PIECE_BYTES = 2 * 2**20
_ALL_BUT_SKELETON = bytes(set(range(256)) - set(b"[],"))
# The words that stand for numbers, each under a letter that no other word and no number has.
# A word comes before the shorter ones that it contains.
_WORDS = {
    b"u": [b"null"],
    b"N": [b'"NaN"', b"NaN"],
    b"y": [b'"Infinity"', b'"-Infinity"', b"-Infinity", b"Infinity"],
}
_NULL_NUMBER = b"7e97"
_IS_SEPARATOR = np.isin(np.arange(256), list(b"[], \t\r\n"))


def read_text(text: TensorText, limits: Limits, *, booleans: bool = False) -> Dense:
    nested = text.body.find(b"[", text.start + 1, text.stop) >= 0
    shape = _shape(text, limits) if nested else None
    parser, rank = new_parser(), len(shape) if shape else 1
    parts: list[tuple[Doubles, Flags | None]] = []
    for piece in _balanced(_pieces(text)) if nested else map(b"[%b]".__mod__, _pieces(text)):
        try:
            parts.append(
                _read_fast(piece, parser, rank, booleans)
                or as_doubles(list(_leaves(parse(piece))), booleans)
            )
        except BadElement as bad:
            bad.position += sum(len(values) for values, _ in parts)
            raise bad.within(shape or (bad.position + 1,)) from None

    values = np.concatenate([values for values, _ in parts])
    missing = None
    if any(gaps is not None for _, gaps in parts):
        missing = np.concatenate([np.zeros(len(x), bool) if m is None else m for x, m in parts])
    if shape is None:
        if len(parts) > 1 and not all(len(values) for values, _ in parts):
            raise Unreadable("The request is not valid JSON: a list has an extra comma")
        return Dense(values, missing)
    if not values.size and shape[-1] == 1:
        shape = (*shape[:-1], 0)
    if values.size != math.prod(shape):
        raise InvalidInput((), RAGGED)
    return shaped(values, missing, shape)


def _pieces(text: TensorText) -> Iterator[bytes]:
    """The text inside the outer brackets, cut at commas. The commas at the cuts are dropped."""
    body, start, stop = text.body, text.start + 1, text.stop - 1
    while start <= stop:
        cut = body.find(b",", min(start + _PIECE_BYTES, stop), stop)
        cut = stop if cut < 0 else cut
        if cut - start > _MAX_PIECE_BYTES:
            raise InvalidInput((), "has an element that is far too long to be a number")
        yield body[start:cut]
        start = cut + 1


def _balanced(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Each piece as JSON of its own, in the brackets that were open where it was cut."""
    depth = 1
    for piece in pieces:
        opening = b"[" * depth
        depth += _count(piece, b"[") - _count(piece, b"]")
        yield opening + piece + b"]" * depth


def _shape(text: TensorText, limits: Limits) -> Shape:
    """The shape of the first rows. All other brackets and commas must match it."""
    skeletons = (piece.translate(None, _ALL_BUT_SKELETON) for piece in _pieces(text))
    skeleton = b"[%b]" % b",".join(skeletons)
    rank = len(skeleton) - len(skeleton.lstrip(b"["))
    limits.check("max_rank", rank, "The rank of a tensor")
    shape: Shape = ()
    row = b""
    for depth in range(1, rank + 1):
        first_row_bytes = skeleton.find(b"]" * depth) + 2 * depth - rank
        length = max((first_row_bytes - 1) // (len(row) + 1), 1)
        row = b"[%b%b]" % ((row + b",") * (length - 1), row)
        shape = (length, *shape)
    if row != skeleton:
        raise InvalidInput((), RAGGED)
    return shape


def _read_fast(
    piece: bytes, parser: NumberParser, rank: int, booleans: bool
) -> tuple[Doubles, Flags | None] | None:
    """The piece's numbers, or None if it has an error or a number too large for `parser`."""
    # Of all that a tensor may hold, only true has an r, and only false has an s.
    if b"r" in piece or b"s" in piece:
        if not booleans:
            return None
        piece = _replace_word(_replace_word(piece, b"true", b"1"), b"false", b"0")
    letters = [letter for letter in _WORDS if letter in piece]
    if letters == [b"u"] and (with_nulls := _read_nulls(piece, parser, rank)):
        return with_nulls
    numbers = piece
    for letter in letters:
        for word in _WORDS[letter]:
            if letter in numbers:
                numbers = _replace_word(numbers, word, b"0")
    if (values := parser(numbers, rank)) is None:
        return None
    if not letters:
        return values, None

    text = np.frombuffer(piece, np.uint8)
    is_comma = text == ord(",")
    if np.count_nonzero(is_comma) != len(values) - 1:
        return None
    missing = None
    for letter in letters:
        # The commas before a letter count the elements before its word.
        places = np.flatnonzero(is_comma | (text == ord(letter)))
        ranks = np.flatnonzero(~is_comma[places])
        index = ranks - np.arange(len(ranks))
        if letter == b"y":
            is_negative = text[places[ranks] - len("Infinity")] == ord("-")
            values[index] = np.where(is_negative, -np.inf, np.inf)
        else:
            values[index] = np.nan
        if letter == b"u":
            missing = np.zeros(len(values), bool)
            missing[index] = True
    return values, missing


def _read_nulls(piece: bytes, parser: NumberParser, rank: int) -> tuple[Doubles, Flags] | None:
    """A quicker way for the commonest word: it is read as a number that the piece does not have."""
    text, edited = np.frombuffer(piece, np.uint8), bytearray(piece)
    starts = np.flatnonzero(text == ord("u")) - 1
    if starts[0] < 1 or starts[-1] + 4 >= len(piece):
        return None
    words = np.ndarray(len(piece) - 3, "S4", edited, strides=(1,))
    stand_alone = _IS_SEPARATOR[text[starts - 1]] & _IS_SEPARATOR[text[starts + 4]]
    if not np.all(stand_alone & (words[starts] == b"null")):
        return None
    words[starts] = _NULL_NUMBER
    if (values := parser(bytes(edited), rank)) is None:
        return None
    if np.count_nonzero(missing := values == float(_NULL_NUMBER)) != len(starts):
        return None
    values[missing] = np.nan
    return values, missing


def _replace_word(piece: bytes, word: bytes, digit: bytes) -> bytes:
    # The spaces keep the digit from joining a number beside it, so invalid text stays invalid.
    return piece.replace(word, (b" " + digit).ljust(len(word)))


def _count(piece: bytes, character: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord(character)))


def _leaves(node: list[Any]) -> Iterator[Any]:
    for item in node:
        yield from _leaves(item) if type(item) is list else (item,)
