"""Compiled loops that read and write vectors at indices, which are given as doubles."""

from functools import cache
from typing import Any

from variate.numerics.jit.gufuncs import gufunc
from variate.numerics.jit.native import REGISTER_WIDTH
from variate.numerics.jit.nests import Code, Value, Variable, View
from variate.numerics.jit.trace import bits_of

# Adding this rounds to an integer, and leaves that integer in the low bits.
_ROUNDER = 2.0**52


@cache
def look_up_ufunc() -> Any:
    """`ufunc(vector, place, otherwise)`. The last is for a place that is no index. NaN stays."""

    def loop(code: Code, vectors: View, places: View, otherwise: View, out: View) -> None:
        for lanes in code.vectors(places.shape[0], 2 * REGISTER_WIDTH):
            index, is_index = _as_index(place := places.read(lanes), vectors.shape[1])
            rows = code.constants(range(place.lanes))
            found = vectors.starting_at(lanes.first).gathered(lanes.active, rows, index)
            rest = place.equals(place).where(otherwise.read(lanes), place)
            out.write(lanes, is_index.where(found, rest))

    return gufunc("(k),(),()->()", loop)


@cache
def add_at_ufunc() -> Any:
    """`ufunc(places, terms, out)` adds each term whose place is an index to that entry of `out`."""

    def loop(code: Code, places: View, terms: View, out: View) -> None:
        for row in code.range(0, out.shape[0]):
            for lanes in code.vectors(places.shape[1], REGISTER_WIDTH):
                index, is_index = _as_index(places.at(row).read(lanes), out.shape[1])
                counted = (is_index & lanes.active).where(terms.at(row).read(lanes), 0.0)
                for lane in range(REGISTER_WIDTH):
                    entry = out.at(row, index.lane(lane))
                    entry.store(entry.load() + counted.lane(lane))

    return gufunc("(n),(n)->(k)", loop)


@cache
def running_sum_ufunc() -> Any:
    """`np.cumsum` along the last axis, which takes long to start on each row."""

    def loop(code: Code, x: View, out: View) -> None:
        for row in code.range(0, x.shape[0]):
            total = Variable(code.spread(-0.0, kind="double"))
            for k in code.range(0, x.shape[1]):
                total.value += x.at(row, k).load()
                out.at(row, k).store(total.value)

    return gufunc("(k)->(k)", loop)


def _as_index(place: Value, length: Value) -> tuple[Value, Value]:
    """An index from 0 to `length` - 1, and whether it is the place."""
    last = place.like((length - 1).converted("sitofp", "double"))
    raised = (place > 0.0).where(place, 0.0)
    rounded = (raised < last).where(raised, last) + _ROUNDER
    index = rounded.converted("bitcast", "i64") - bits_of(_ROUNDER)
    return index, (rounded - _ROUNDER).equals(place)
