"""Compiled loops that read and write vectors at indices, which are given as doubles."""

from functools import cache
from typing import Any

from variate.numerics.jit.gufuncs import gufunc
from variate.numerics.jit.native import REGISTER_WIDTH
from variate.numerics.jit.nests import CACHE_LINE, DOUBLE_BYTES, Code, Value, Variable, View
from variate.numerics.jit.trace import bits_of

# Adding this rounds to an integer, and leaves that integer in the low bits.
_ROUNDER = 2.0**52
# How many places become indices at a time.
_RUN = 128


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
def table_ufunc() -> Any:
    """`ufunc(table, place, out)`, for one table of K entries and two more: for no index, and NaN.

    The table and `out` must be contiguous.
    """

    def loop(code: Code, tables: View, places: View, out: View) -> None:
        def number_at(view: View, index: Value) -> Value:
            return code.value(f"load i64, {view.at(index).address}", "i64")

        size, memory = tables.shape[1] - 2, code.slot(f"[{_RUN} x i64], align {CACHE_LINE}")
        table, indices, results = (
            View(x, (), (DOUBLE_BYTES,)) for x in (tables.address, memory, out.address)
        )
        # Moving each entry as an integer is quicker than any gather of a vector.
        for first in code.range(0, places.shape[0], _RUN):
            count = (places.shape[0] - first).call("smin", _RUN)
            for lanes in code.vectors(count, 2 * REGISTER_WIDTH):
                place = places.starting_at(first).read(lanes)
                other = place.equals(place).where(code.spread(size, place.lanes), size + 1)
                indices.at(lanes.first).store(_as_index(place, size, other)[0])
            for start, length in code.blocks(0, count, 8):
                for n in range(length):
                    entry = number_at(table, number_at(indices, start + n))
                    results.at(first + start + n).store(entry)

    return gufunc("(k),()->()", loop)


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


def _as_index(place: Value, length: Value, otherwise: Any = 0) -> tuple[Value, Value]:
    """The place as an index below `length`, or else `otherwise`, and whether it is one."""
    rounded = place + _ROUNDER
    index = rounded.converted("bitcast", "i64") - bits_of(_ROUNDER)
    # As an unsigned number, a negative index is too large.
    is_within = index.new(f"icmp ult {index}, {index.like(length).name}", "i1")
    is_index = is_within & (rounded - _ROUNDER).equals(place)
    return is_index.where(index, otherwise), is_index
