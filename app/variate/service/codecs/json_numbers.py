"""Parses a JSON list that holds only numbers, at any depth, into a flat array.

simdjson writes the doubles straight into a buffer, but its binding has no wheels from Python 3.14
on. There we use orjson, which is as exact but makes a Python float of each number first.
"""

import operator
import struct
import sys
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import orjson

from variate.runtime.tensors import Doubles

# Takes the text and its rank. It gives None for invalid text, and may for a very large number.
NumberParser = Callable[[bytes, int], Doubles | None]


def parse_with_orjson(text: bytes, rank: int) -> Doubles | None:
    try:
        items = orjson.loads(text)
        for _ in range(rank - 1):
            items = reduce(operator.iadd, items, [])
        # `struct` converts a list of floats faster than NumPy does.
        return np.frombuffer(bytearray(struct.Struct(f"{len(items)}d").pack(*items)))
    except (orjson.JSONDecodeError, TypeError, struct.error):
        return None


if sys.version_info >= (3, 14):

    def new_parser() -> NumberParser:
        return parse_with_orjson

else:
    import simdjson

    def new_parser() -> NumberParser:
        """A parser for one thread, which reuses its memory from one text to the next."""
        parser = simdjson.Parser()

        def parse(text: bytes, rank: int) -> Doubles | None:
            try:
                document: Any = parser.parse(text)
                return np.frombuffer(document.as_buffer(of_type="d"))
            except (ValueError, TypeError, RuntimeError):
                return None

        return parse
