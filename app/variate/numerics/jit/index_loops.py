"""Compiled loops that read and write vectors at indices, which are given as doubles."""

from functools import cache
from typing import Any

from variate.numerics.jit.native import REGISTER_WIDTH
from variate.numerics.jit.nests import Code, Value, Variable, View, gufunc


@cache
def look_up_ufunc() -> Any:
    """`ufunc(vector, place, otherwise)`. The last is for a place that is no index. NaN stays."""

    def loop(code: Code, vectors: View, places: View, otherwise: View, out: View) -> None:
        for lanes in code.vectors(places.shape[0], 2 * REGISTER_WIDTH):
            index, is_index = _as_index(place := places.read(lanes), vectors.shape[1])
            rows = code.constants(range(place.lanes))
            found = vectors.starting_at(lanes.first).gathered(is_index & lanes.active, rows, index)
            rest = place.equals(place).where(otherwise.read(lanes), place)
            out.write(lanes, is_index.where(found, rest))

    return gufunc("(k),(),()->()", loop)


@cache
def add_at_ufunc() -> Any:
    """`ufunc(places, terms, out)` adds each term whose place is an index to that entry of `out`."""

    def loop(code: Code, places: View, terms: View, out: View) -> None:
        for row in code.range(0, out.shape[0]):
            for n in code.range(0, places.shape[1]):
                index, is_index = _as_index(places.at(row, n).load(), out.shape[1])
                for holds in code.cases(is_index):
                    if holds:
                        entry = out.at(row, index)
                        entry.store(entry.load() + terms.at(row, n).load())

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
    """The place as an integer, and whether it is one from 0 to `length` - 1."""
    is_inside = (place > -1.0) & (place < length.converted("sitofp", "double"))
    index = is_inside.where(place, 0.0).converted("fptosi", "i64")
    return index, is_inside & index.converted("sitofp", "double").equals(place)
