"""Compiles a nest of loops into a NumPy gufunc."""

import ctypes
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import add
from typing import Any

from variate.numerics.checkpoints import before_long_step
from variate.numerics.jit.native import numpy_function, optimised, pointer
from variate.numerics.jit.nests import Code, Value, Variable, View
from variate.numerics.jit.ufuncs import from_assembly

# NumPy keeps the GIL for up to this many results, however long they take.
_FEW_RESULTS = 500
# Reading more numbers than this takes longer than handing the GIL over.
_MANY_INPUTS = 2**15
# The slot of PyUFunc_clearfperr.
_CLEAR_FLAGS_SLOT = 27


def gufunc(layout: str, write: Callable[..., None], *, keeps_flags: bool = False) -> Any:
    """The gufunc of doubles with this signature, whose loop is `write(code, *inputs, *outputs)`.

    Each view has one more axis than the signature says. It is the first, and runs over the batch.
    Unless it `keeps_flags` it never warns, which spares each call an `np.errstate`.
    """
    before_long_step()
    code = Code()

    def item(array: str, index: int, kind: str = "i64") -> Value:
        address = code.value(f"getelementptr {kind}, ptr %{array}, i64 {index}", "ptr")
        return code.value(f"load {kind}, {address}", kind)

    operands = [re.findall(r"\w+", axes) for axes in re.findall(r"\(.*?\)", layout)]
    names = dict.fromkeys(re.findall(r"\w+", layout))
    lengths = {name: item("dimensions", n) for n, name in enumerate(["", *names])}
    views, next_stride = [], len(operands)
    for number, axes in enumerate(operands):
        places = [number, *range(next_stride, next_stride := next_stride + len(axes))]
        shape, strides = [lengths[x] for x in ["", *axes]], [item("strides", n) for n in places]
        views.append(View(item("arguments", number, "ptr"), tuple(shape), tuple(strides)))
    split = layout.partition("->")[0].count("(")
    with _without_gil(code, views[:split], views[split:]):
        write(code, *views)
    if not keeps_flags:
        code.lines.append(f"call void {pointer(numpy_function(_CLEAR_FLAGS_SLOT))}()")

    head = "define void @loop(ptr %arguments, ptr %dimensions, ptr %strides, ptr %data) {"
    text = "\n".join([head, *code.slots, *code.lines, "ret void\n}", *code.definitions])
    return from_assembly(optimised(text), "nest", "d" * split, "d" * (len(views) - split), layout)


@contextmanager
def _without_gil(code: Code, inputs: Sequence[View], outputs: Sequence[View]) -> Iterator[None]:
    """Let other threads run during a long loop that has few results, such as sums of long rows.

    The GIL is first ensured, so this is right whether or not NumPy has released it already.
    """

    def size(x: View) -> Value:
        count: Value = math.prod(x.shape[1:], start=x.shape[0])
        return count

    def function(name: str) -> str:
        return pointer(ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0)

    releases = reduce(add, map(size, inputs)) > _MANY_INPUTS
    for x in outputs:
        releases &= size(x) < _FEW_RESULTS + 1
    state, thread = Variable(code.spread(0, kind="i32")), Variable(Value(code, "null", "ptr"))
    for holds in code.cases(releases):
        if holds:
            state.value = code.value(f"call i32 {function('PyGILState_Ensure')}()", "i32")
            thread.value = code.value(f"call ptr {function('PyEval_SaveThread')}()", "ptr")
    yield
    for holds in code.cases(releases):
        if holds:
            code.lines.append(f"call void {function('PyEval_RestoreThread')}({thread.value})")
            code.lines.append(f"call void {function('PyGILState_Release')}({state.value})")
