"""Compiled loops that read and write vectors at indices, which are given as doubles."""

from collections.abc import Iterator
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
        table, results = _contiguous(tables.address), _contiguous(out.address)
        for position, index in _indices(code, places, tables.shape[1] - 2):
            # Moving each entry as an integer is quicker than any gather of a vector.
            results.at(position).store(_integer(table.at(index)))

    return gufunc("(k),()->()", loop)


@cache
def add_at_ufunc() -> Any:
    """`ufunc(places, terms, table)` adds each term to the entry that `table_ufunc` reads."""

    def loop(code: Code, places: View, terms: View, tables: View) -> None:
        for row in code.range(0, tables.shape[0]):
            table = _contiguous(tables.at(row).address)
            for position, index in _indices(code, places.at(row), tables.shape[1] - 2):
                entry = table.at(index)
                entry.store(entry.load() + terms.at(row, position).load())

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


def _indices(code: Code, places: View, size: Value) -> Iterator[tuple[Value, Value]]:
    """A loop over each place's position and index. That is `size` for none, and 1 more for NaN."""
    indices = _contiguous(code.slot(f"[{_RUN} x i64], align {CACHE_LINE}"))
    for first in code.range(0, places.shape[0], _RUN):
        count = (places.shape[0] - first).call("smin", _RUN)
        for lanes in code.vectors(count, 2 * REGISTER_WIDTH):
            place = places.starting_at(first).read(lanes)
            other = place.equals(place).where(code.spread(size, place.lanes), size + 1)
            indices.at(lanes.first).store(_as_index(place, size, other)[0])
        for start, length in code.blocks(0, count, 8):
            for n in range(length):
                yield first + start + n, _integer(indices.at(start + n))


def _contiguous(address: Value) -> View:
    return View(address, (), (DOUBLE_BYTES,))


def _integer(x: View) -> Value:
    return x.address.code.value(f"load i64, {x.address}", "i64")
