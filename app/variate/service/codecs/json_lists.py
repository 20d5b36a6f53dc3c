"""Reads a tensor from parsed JSON: a number, or a rectangular nested list of them."""

import math
from itertools import chain
from typing import Any

import numpy as np

from variate.runtime.errors import InvalidInput, Path
from variate.runtime.tensors import Dense, Doubles, Flags
from variate.runtime.tiles import Shape
from variate.serialization import SPELLINGS
from variate.service.settings import Limits

_MISSING_ROW = "A missing row needs a null for each of its numbers"
RAGGED = (
    "must be rectangular: at each depth, either all numbers or all lists of the same length. "
    + _MISSING_ROW
)

_FLOATS = {float}
_NUMBER_TYPES = {float, int}
_KINDS = {
    bool: "true or false: only flags and the value of a discrete family may be boolean",
    str: "other text: write numbers without quotes, and null for a missing value",
    dict: "an object",
    list: f"a list, since the first element is not one. {_MISSING_ROW}",
}


class BadElement(Exception):
    """Element number `position` of a flattened tensor is not a number."""

    def __init__(self, position: int, element: Any) -> None:
        self.position = position
        self.element = element

    def within(self, shape: Shape) -> InvalidInput:
        kind = _KINDS[type(self.element)]
        detail = f'must be a number, null, "Infinity", "-Infinity" or "NaN", not {kind}'
        return InvalidInput(_index(self.position, shape), detail)


def read_lists(node: Any, limits: Limits, *, booleans: bool = False) -> Dense:
    if type(node) is float or (type(node) is list and _FLOATS.issuperset(map(type, node))):
        return Dense(np.array(node, np.float64))
    shape, elements = _flattened(node, limits)
    try:
        return shaped(*as_doubles(elements, booleans), shape)
    except BadElement as bad:
        raise bad.within(shape) from None


def shaped(values: Doubles, missing: Flags | None, shape: Shape) -> Dense:
    return Dense(values.reshape(shape), None if missing is None else missing.reshape(shape))


def _index(position: int, shape: Shape) -> Path:
    return tuple(map(int, np.unravel_index(position, shape))) if position < math.prod(shape) else ()


def _flattened(node: Any, limits: Limits) -> tuple[Shape, list[Any]]:
    shape: Shape = ()
    level = [node]
    while level and type(level[0]) is list:
        length = len(level[0])
        for position, row in enumerate(level):
            if type(row) is not list or len(row) != length:
                raise InvalidInput(_index(position, shape), RAGGED)
        shape += (length,)
        limits.check("max_rank", len(shape), "The rank of a tensor")
        level = level[0] if len(level) == 1 else list(chain.from_iterable(level))
    return shape, level


def as_doubles(elements: list[Any], booleans: bool) -> tuple[Doubles, Flags | None]:
    """The values, and which are missing. With `booleans`, true and false are 1 and 0."""
    if booleans:
        elements = [int(x) if type(x) is bool else x for x in elements]
    if _NUMBER_TYPES.issuperset(map(type, elements)):
        try:
            return np.array(elements, np.float64), None
        except OverflowError:
            pass
    values = np.array([_as_double(*entry) for entry in enumerate(elements)], np.float64)
    return values, np.array([x is None for x in elements]) if None in elements else None


def _as_double(position: int, element: Any) -> float:
    if type(element) in _NUMBER_TYPES:
        # Through text, so that an integer past the largest double is infinite like 1e999.
        return float(str(element))
    if element is None:
        return math.nan
    if type(element) is str and element in SPELLINGS:
        return SPELLINGS[element]
    raise BadElement(position, element)
