"""Runs an elementwise loop on many segments of some columns, each with numbers of its own.

A ufunc would need the segments gathered and their numbers repeated. It would then do the work on
those numbers alone again for every element.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from variate.numerics.jit.gufuncs import gufunc
from variate.numerics.jit.native import pointer
from variate.numerics.jit.nests import DOUBLE_BYTES, Code, Variable, View
from variate.numerics.jit.strides import inner_loop
from variate.numerics.jit.tracing import MAX_OPERANDS

_Doubles = NDArray[np.float64]


class SegmentLoop:
    """`loop` takes no scalars. Its results are so many doubles, and then a flag."""

    def __init__(self, loop: Any, results: int) -> None:
        # The loop is kept so that its machine code is.
        self._loop, self.results = loop, results
        self._context = float(ctypes.addressof(loop.context))

    def __call__(
        self, numbers: _Doubles, columns: _Doubles, places: _Doubles, size: int
    ) -> tuple[_Doubles, NDArray[np.bool_]]:
        """The results and the flags of all segments, one after another: `size` in all.

        `numbers` has a row for each segment, with the loop's first inputs. `columns` has a row for
        each other input. `places` has the segments' starts in those, and then their lengths.
        """
        results, flags = np.empty((self.results, size)), np.empty(size // DOUBLE_BYTES + 1)
        _driver()(self._context, numbers, columns, places, results, flags)
        return results, flags.view(np.bool_)[:size]


@cache
def _driver() -> Any:
    def loop(code: Code, *views: View) -> None:
        context, numbers, columns, places, results, flags = (x.at(0) for x in views)
        pointers, strides = (
            View(code.slot(f"[{MAX_OPERANDS} x i64]"), (), (DOUBLE_BYTES,)) for _ in range(2)
        )
        length, done = View(code.slot("i64"), (), ()), Variable(code.spread(0))
        data = context.load().converted("fptosi", "i64").converted("inttoptr", "ptr")
        for segment in code.range(0, numbers.shape[0]):
            start, count = (places.at(n, segment).load().converted("fptosi", "i64") for n in (0, 1))
            operand = Variable(code.spread(0))

            def add(array: View, stride: Any, operand: Variable = operand) -> None:
                pointers.at(operand.value).store(array.address)
                strides.at(operand.value).store(code.spread(stride))
                operand.value += 1

            for n in code.range(0, numbers.shape[1]):
                add(numbers.at(segment, n), 0)
            for n in code.range(0, columns.shape[0]):
                add(columns.at(n, start), columns.strides[1])
            for n in code.range(0, results.shape[0]):
                add(results.at(n, done.value), DOUBLE_BYTES)
            add(View(flags.address, (), (1,)).at(done.value), 1)
            length.store(count)
            arguments = f"{pointers.address}, {length.address}, {strides.address}, {data}"
            code.lines.append(f"call void {pointer(inner_loop())}({arguments})")
            done.value += count

    return gufunc("(),(s,p),(c,n),(t,s)->(k,m),(f)", loop, keeps_flags=True)
