"""Compiles a scalar formula into a loop that also reduces its results along a last axis.

The order of a sum depends only on the length of its row: not on the batch, nor on the processor.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.jit.body import Inlined
from variate.numerics.jit.expansion import expanded
from variate.numerics.jit.gufuncs import gufunc
from variate.numerics.jit.nests import DOUBLE_BYTES, Code, Value, Variable, View
from variate.numerics.jit.program import Program
from variate.numerics.jit.trace import Trace, Untraceable

# `np.sum`, `np.min` or `np.max`. None keeps every entry.
Reduction = Callable[..., Any] | None

LANES = 16


class Layout(NamedTuple):
    """What a loop may assume of its rows. No result depends on it.

    The lanes of a vector run along a row, or if that `is_short` across the batch. With `strides`,
    each input has its own along a row, and the rows of the outputs are contiguous.
    """

    is_short: bool
    strides: tuple[int, ...] = ()


class _Fold(NamedTuple):
    identity: float
    combine: Callable[[Value, Value], Value]


# A NaN on either side stays.
_FOLDS: dict[Reduction, _Fold] = {
    np.sum: _Fold(0.0, lambda a, b: a + b),
    np.min: _Fold(math.inf, lambda a, b: b.equals(b).where((b < a).where(b, a), b)),
    np.max: _Fold(-math.inf, lambda a, b: b.equals(b).where((b > a).where(b, a), b)),
}


@cache
def row_ufunc(
    formula: Callable[..., Any], inputs: int, reductions: tuple[Reduction, ...], layout: Layout
) -> Any:
    """The `program_on_rows` of a formula that never leaves an element to NumPy."""
    return program_on_rows(_traced(formula, inputs), reductions, layout)


def program_on_rows(
    program: Program, reductions: tuple[Reduction, ...], layout: Layout, keeps_flags: bool = False
) -> Any:
    """`ufunc(*inputs, *outputs)`. An input's rows have the common length, or length 1."""
    program, inputs = expanded(program), len(program.input_kinds())

    def loop(code: Code, *views: View) -> None:
        length = code.spread(1)
        for x in views[:inputs]:
            length = length.call("smax", x.shape[1])
        rows = [
            View(x.address, x.shape, (x.strides[0], (x.shape[1] > 1).where(x.strides[1], 0)))
            for x in views[:inputs]
        ]
        outputs = list(views[inputs:])
        if layout.strides:
            rows = list(map(_with_row_stride, rows, layout.strides))
            outputs = [_with_row_stride(x, DOUBLE_BYTES) for x in outputs]
        write = _across_rows if layout.is_short else _along_rows
        write(code, program, length, rows, list(zip(outputs, reductions, strict=True)))

    results = ",".join("()" if reduction else "(k)" for reduction in reductions)
    signature = ",".join(f"(k{n})" for n in range(inputs)) + "->" + results
    return gufunc(signature, loop, keeps_flags=keeps_flags)


def _with_row_stride(x: View, stride: int) -> View:
    return x._replace(strides=(x.strides[0], stride)[: len(x.shape)])


def _along_rows(
    code: Code,
    program: Program,
    length: Value,
    inputs: Sequence[View],
    outputs: Sequence[tuple[View, Reduction]],
) -> None:
    for row in code.range(0, inputs[0].shape[0]):
        totals = _totals(code, outputs)
        for lanes in code.vectors(length, LANES, peels=isinstance(inputs[0].strides[1], int)):
            results = _results(program, [x.at(row).read(lanes) for x in inputs], lanes.active)
            for n, (out, reduction) in enumerate(outputs):
                if reduction:
                    combined = _FOLDS[reduction].combine(old := totals[n].value, results[n])
                    totals[n].value = lanes.active.where(combined, old)
                else:
                    out.at(row).write(lanes, results[n])
        for n, total in totals.items():
            (out, reduction), x = outputs[n], total.value
            while half := x.lanes // 2:
                halves = x.shuffled(range(half)), x.shuffled(range(half, 2 * half))
                x = _FOLDS[reduction].combine(*halves)
            out.at(row).store(x)


def _across_rows(
    code: Code,
    program: Program,
    length: Value,
    inputs: Sequence[View],
    outputs: Sequence[tuple[View, Reduction]],
) -> None:
    for lanes in code.vectors(inputs[0].shape[0], LANES):
        totals = _totals(code, outputs)
        for k in code.range(0, length):
            for x in inputs:
                # Rows that follow each other in memory are asked for in step with these.
                View(x.at(lanes.first).address, (), (LANES * DOUBLE_BYTES,)).at(k).prefetch(LANES)
            entries = [x.transposed().at(k).read(lanes) for x in inputs]
            results = _results(program, entries, lanes.active)
            for n, (out, reduction) in enumerate(outputs):
                if reduction:
                    totals[n].value = _FOLDS[reduction].combine(totals[n].value, results[n])
                else:
                    out.transposed().at(k).write(lanes, results[n])
        for n, total in totals.items():
            outputs[n][0].write(lanes, total.value)


def _totals(code: Code, outputs: Sequence[tuple[View, Reduction]]) -> dict[int, Variable]:
    """A running total for each output that is reduced, by that output's number."""
    return {
        n: Variable(code.spread(_FOLDS[reduction].identity, LANES, "double"))
        for n, (_, reduction) in enumerate(outputs)
        if reduction
    }


def _traced(formula: Callable[..., Any], inputs: int) -> Program:
    trace = Trace(has_scalars=False)
    results = formula(*(trace.input() for _ in range(inputs)))
    if trace.has_deferred:
        raise Untraceable(f"{formula.__name__} leaves some elements to NumPy")
    results = results if isinstance(results, tuple) else (results,)
    return trace.program([x * 1.0 if x.kind == "i1" else x for x in results])


def _results(program: Program, inputs: Sequence[Value], active: Value) -> list[Value]:
    code = active.code
    body = Inlined(program, f"formula{len(code.lines)}", LANES, active.name)
    code.lines += body.lines([x.name for x in inputs])
    code.definitions += body.definitions
    return [Value(code, name, "double", LANES) for name in body.results()]
