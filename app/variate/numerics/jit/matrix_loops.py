"""Compiled products, triangular solves and Cholesky factors of batches of matrices.

BLAS chooses the order of its sums by the shapes of the operands, so the last bits of a draw would
depend on how many were made together. Here each entry of a result is one sum, in the order of its
index. The columns of a *panel* are the lanes of a vector, and never mix.
"""

from collections.abc import Callable
from functools import cache, partial, reduce
from operator import and_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from variate.numerics.jit.gufuncs import gufunc
from variate.numerics.jit.native import REGISTER_WIDTH
from variate.numerics.jit.nests import (
    CACHE_LINE,
    DOUBLE_BYTES,
    Code,
    Lanes,
    Value,
    Variable,
    View,
)

Matrices = NDArray[np.float64]
# The entry of a matrix in a row and a column.
_Entry = Callable[[Value, Value], Value]

# The sums of this many rows of the widest panel fill half of the registers.
_ROWS = 4
_PANEL_WIDTHS = 1, 4, 8, REGISTER_WIDTH**2 // 2


def product(a: Matrices, b: Matrices, *, is_lower: bool = False) -> Matrices:
    """a·b. If `a` is known to be lower triangular, most of its zeros are skipped."""
    return _run(_lower_product if is_lower else _product, a, b, _new_result(a, b))


def solve(triangle: Matrices, b: Matrices, *, transpose: bool = False) -> Matrices:
    """L⁻¹·b for a lower triangle L, or L⁻ᵀ·b."""
    out = _new_result(triangle, b)
    if not transpose:
        return _run(_solve, triangle, b, out)
    # In reverse order, Lᵀ is lower triangular too.
    _run(_solve, triangle.mT[..., ::-1, ::-1], b[..., ::-1, :], out[..., ::-1, :])
    return out


def cholesky(a: Matrices) -> Matrices:
    """The lower triangle L with L·Lᵀ = a, from the upper triangle of `a`."""
    return _run(_cholesky, a, a, np.empty(a.shape))


def is_symmetric(a: Matrices) -> NDArray[np.bool_]:
    """Whether each matrix equals its transpose. One with a NaN on its diagonal may or may not."""
    found: NDArray[np.bool_] = _symmetry_ufunc()(a) == 1
    return found


class _Panel:
    """Some columns of a matrix, copied so that each of their rows is one aligned vector."""

    def __init__(self, code: Code, memory: View, width: int) -> None:
        start = memory.address.converted("ptrtoint", "i64") + (CACHE_LINE - 1)
        address = (start & -CACHE_LINE).converted("inttoptr", "ptr")
        self.rows = View(address, (), (width * DOUBLE_BYTES, DOUBLE_BYTES))
        self.code, self.width = code, width

    def __getitem__(self, row: Value) -> Value:
        return self.rows.at(row).load(self.width)

    def __setitem__(self, row: Value, x: Value) -> None:
        self.rows.at(row).store(x)

    def fill(self, b: View, columns: Lanes, stop: Value) -> None:
        for row in self.code.range(0, stop):
            self[row] = b.at(row).read(columns)

    def add_terms(self, sums: list[Variable], entry: _Entry, first: Value, stop: Value) -> None:
        """Add entry(row, k)·panel[k], for k below `stop`, to the sums from row `first` on."""
        for k in self.code.range(0, stop):
            terms = self[k]
            for row, total in enumerate(sums):
                total.value = terms.call("fmuladd", entry(first + row, k), total.value)

    def substitute(
        self, start: Any, stop: Value, entry: _Entry, pivot: Callable[[Value], Value]
    ) -> None:
        """Forward substitution for these rows, once the earlier ones are solved."""
        for first, size in self.code.blocks(start, stop, _ROWS):
            # The sums are negated, so that their terms are added as in a product.
            sums = [Variable(-self[first + n]) for n in range(size)]
            self.add_terms(sums, entry, first, first)
            for n in range(size):
                self[first + n] = rest = -sums[n].value
                self[first + n] = solved = rest / pivot(first + n)
                for later in range(n + 1, size):
                    factor = entry(first + later, first + n)
                    sums[later].value = solved.call("fmuladd", factor, sums[later].value)


def _product(panel: _Panel, a: View, b: View, out: View, *, is_lower: bool = False) -> None:
    code, (rows, terms) = panel.code, a.shape
    for columns in code.vectors(b.shape[1], panel.width):
        panel.fill(b, columns, terms)
        for first, size in code.blocks(0, rows, _ROWS):
            sums = [Variable(code.spread(0.0, panel.width, "double")) for _ in range(size)]
            panel.add_terms(sums, _entries(a), first, first + size if is_lower else terms)
            for n, total in enumerate(sums):
                out.at(first + n).write(columns, total.value)


_lower_product = partial(_product, is_lower=True)


def _solve(panel: _Panel, triangle: View, b: View, out: View) -> None:
    code, rows, entry = panel.code, b.shape[0], _entries(triangle)
    for columns in code.vectors(b.shape[1], panel.width):
        panel.fill(b, columns, rows)
        panel.substitute(0, rows, entry, lambda row: entry(row, row))
        for row in code.range(0, rows):
            out.at(row).write(columns, panel[row])


def _cholesky(panel: _Panel, a: View, _: View, out: View) -> None:
    """Row i of L solves L·x = column i of `a`, so each panel of columns is a substitution."""
    code, size, known = panel.code, a.shape[0], _entries(out)

    def own(row: Value, k: Value) -> Value:
        return panel.rows.at(k, row - first).load()

    def new_pivot(row: Value) -> Value:
        out.at(row, row).store(root := own(row, row).call("sqrt"))
        return root

    for columns in code.vectors(size, panel.width):
        first = columns.first
        stop = (first + panel.width).call("smin", size)
        panel.fill(a, columns, stop)
        panel.substitute(0, first, known, lambda row: known(row, row))
        panel.substitute(first, stop, own, new_pivot)
        for row in code.range(first, stop):
            for k in code.range(0, row):
                out.at(row, k).store(own(row, k))
            for k in code.range(row + 1, size):
                out.at(row, k).store(0.0)


def _entries(a: View) -> _Entry:
    return lambda row, column: a.at(row, column).load()


def _new_result(a: Matrices, b: Matrices) -> Matrices:
    batch = np.broadcast(a[..., :0, :0], b[..., :0, :0]).shape[:-2]
    return np.empty_like(b, np.float64, shape=(*batch, a.shape[-2], b.shape[-1]))


def _run(write: Callable[..., None], a: Matrices, b: Matrices, out: Matrices) -> Matrices:
    terms, columns = b.shape[-2:]
    width = next((x for x in _PANEL_WIDTHS if columns <= x), _PANEL_WIDTHS[-1])
    memory = np.empty(terms * width + CACHE_LINE // DOUBLE_BYTES)
    _compiled(write, width)(a, b, memory, out)
    return out


@cache
def _compiled(write: Callable[..., None], width: int) -> Any:
    def loop(code: Code, a: View, b: View, memory: View, out: View) -> None:
        panel = _Panel(code, memory, width)
        for n in code.range(0, a.shape[0]):
            write(panel, a.at(n), b.at(n), out.at(n))

    inner = "k" if write is _product else "m"
    return gufunc(f"(m,{inner}),({inner},n),(p)->(m,n)", loop)


@cache
def _symmetry_ufunc() -> Any:
    def loop(code: Code, a: View, out: View) -> None:
        for n in code.range(0, a.shape[0]):
            entry, holds = _entries(a.at(n)), Variable(code.spread(True, kind="i1"))
            # Several rows at a time, so that each cache line of their columns is fetched once.
            for first, size in code.blocks(0, a.shape[1], CACHE_LINE // DOUBLE_BYTES):
                for k in code.range(0, first + (size - 1)):
                    pairs = (entry(first + i, k).equals(entry(k, first + i)) for i in range(size))
                    holds.value &= reduce(and_, pairs)
            out.at(n).store(holds.value.converted("uitofp", "double"))

    return gufunc("(m,m)->()", loop)
