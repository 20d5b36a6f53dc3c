"""Compiles a function that reads one short array through sums and maxima, as an estimate does.

Such a program has one element, in the first lane of its vectors. Sums are added in the order of
NumPy's pairwise summation, so they have the bits that `np.add.reduce` gives.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from variate.numerics.jit.body import Inlined
from variate.numerics.jit.expansion import expanded
from variate.numerics.jit.loops import cached_loop
from variate.numerics.jit.program import Program, Routine
from variate.numerics.jit.trace import Symbol, Trace
from variate.numerics.jit.ufuncs import from_assembly

# NumPy keeps this many partial sums, and halves any array that is longer than a leaf.
_LANES, _LEAF = 8, 128
_DOUBLES, _FLAGS = f"<{_LANES} x double>", f"<{_LANES} x i1>"

Terms = Callable[..., Sequence[Any]]


class Column(NamedTuple):
    """`size` doubles of an array, from the place `start`."""

    address: Symbol
    start: Any
    size: Any

    def sums(self, terms: Terms, *statistics: Any) -> list[Symbol]:
        """The sum of each of `terms(x, *statistics)`, which must depend on its arguments alone."""
        return self._reduced(_SUMS, terms, statistics)

    def maxima(self, terms: Terms, *statistics: Any) -> list[Symbol]:
        """The same for the greatest of each, which is NaN if any is."""
        return self._reduced(_MAXIMA, terms, statistics)

    def _reduced(self, writer: Any, terms: Terms, statistics: Sequence[Any]) -> list[Symbol]:
        trace = self.address.trace
        operands = list(map(trace.symbol, statistics))
        inner = Trace(trace.most_steps, has_scalars=False)
        results = [*terms(inner.input(), *(inner.input(x.kind) for x in operands))]
        if inner.has_deferred:
            results.append(np.where(inner.deferred, 1.0, 0.0))
        routine = Routine(inner.program(list(map(inner.symbol, results))), writer=writer)
        found = trace.call(routine, [*map(trace.symbol, self), *operands])
        if inner.has_deferred:
            trace.defer(found.pop() > 0)
        return found


def traced_columns(trace: Trace, count: int) -> list[Column]:
    """The first inputs of a trace: so many arrays of one length."""
    size = trace.input()
    return [Column(trace.input("i64"), 0.0, size) for _ in range(count)]


def summary_ufunc(program: Program) -> Any:
    """`ufunc(*arrays, *numbers)` gives the results as one row. The arrays must be contiguous."""
    return cached_loop(program, _compiled)


def _compiled(program: Program) -> Any:
    kinds = program.input_kinds()[1:]
    layout = ",".join("(n)" if kind == "i64" else "()" for kind in kinds)
    layout += f"->(1,{len(program.results)})"
    return from_assembly(_assembly(expanded(program)), "summary", "d" * len(kinds), "d", layout)


def _assembly(program: Program) -> str:
    kinds = program.input_kinds()
    lines = [
        "define void @loop(ptr %arguments, ptr %dimensions, ptr %strides, ptr %data) {",
        "%length.at = getelementptr i64, ptr %dimensions, i64 1",
        "%length = load i64, ptr %length.at",
        "%one0 = sitofp i64 %length to double",
    ]
    for n in range(1, len(kinds) + 1):
        lines.append(f"%argument{n} = getelementptr ptr, ptr %arguments, i64 {n - 1}")
        lines.append(f"%base{n} = load ptr, ptr %argument{n}")
    for n, kind in enumerate(kinds):
        if n:
            read = "ptrtoint ptr %base{} to i64" if kind == "i64" else "load double, ptr %base{}"
            lines.append(f"%one{n} = {read.format(n)}")
        lines += _splat(f"%input{n}", f"%one{n}", kind)
    body = Inlined(program, "v", _LANES, f"<{', '.join(['i1 1'] + ['i1 0'] * (_LANES - 1))}>")
    lines += body.lines([f"%input{n}" for n in range(len(kinds))])
    for n, result in enumerate(body.results()):
        lines += [
            f"%result{n} = extractelement {_DOUBLES} {result}, i64 0",
            f"%result{n}.at = getelementptr double, ptr %base{len(kinds)}, i64 {n}",
            f"store double %result{n}, ptr %result{n}.at",
        ]
    return "\n".join([*lines, "ret void", "}", *body.definitions])


class _Reduction:
    """Writes a routine that reduces a column. `combine` has places for a type and two operands."""

    def __init__(self, combine: str, neutral: str, routine: Routine) -> None:
        self._combine = partial(combine.format, _DOUBLES)
        self._neutral, self._program = f"splat (double {neutral})", routine.program
        self._outputs = range(len(routine.outputs))
        self._results = "{" + ", ".join(_DOUBLES for _ in self._outputs) + "}"
        self._kinds = routine.program.input_kinds()[1:]
        self._names = [f"%statistic{n}" for n in range(len(self._kinds))]
        self._statistics = "".join(f", {kind} %one{n}" for n, kind in enumerate(self._kinds))

    def lines(self) -> Iterator[str]:
        yield f"define fastcc {self._results} @shared({_FLAGS} %active, <{_LANES} x i64> %address,"
        given = [f"<{_LANES} x {kind}> %given{n}" for n, kind in enumerate(self._kinds)]
        yield ", ".join([f"{_DOUBLES} %start", f"{_DOUBLES} %size", *given]) + ") {"
        yield from (f"%one{n} = extractelement {x}, i64 0" for n, x in enumerate(given))
        yield f"%address.one = extractelement <{_LANES} x i64> %address, i64 0"
        for name in ("%start", "%size"):
            yield f"{name}.one = extractelement {_DOUBLES} {name}, i64 0"
            yield f"{name}.whole = fptosi double {name}.one to i64"
        yield "%base = inttoptr i64 %address.one to ptr"
        yield "%rows = getelementptr double, ptr %base, i64 %start.whole"
        yield f"%all = call fastcc {self._part('%rows', '%size.whole')}"
        yield f"ret {self._results} %all\n}}"
        yield f"define internal fastcc {self._part('%rows', '%size')} {{\nentry:"
        for n, kind in enumerate(self._kinds):
            yield from _splat(self._names[n], f"%one{n}", kind)
        yield f"%split = and i64 %size, -{_LANES}"
        yield f"%is_long = icmp sgt i64 %size, {_LEAF}"
        yield "br i1 %is_long, label %halves, label %test"
        yield from self._halves()
        yield from self._leaf()

    def _halves(self) -> Iterator[str]:
        yield "halves:\n%middle = lshr i64 %size, 1"
        yield f"%half = and i64 %middle, -{_LANES}"
        yield "%remaining = sub i64 %size, %half"
        yield "%later = getelementptr double, ptr %rows, i64 %half"
        yield f"%first = call fastcc {self._part('%rows', '%half')}"
        yield f"%second = call fastcc {self._part('%later', '%remaining')}"
        for n in self._outputs:
            yield f"%first{n} = extractvalue {self._results} %first, {n}"
            yield f"%second{n} = extractvalue {self._results} %second, {n}"
            yield f"%both{n} = {self._combine(f'%first{n}', f'%second{n}')}"
        yield from self._return("%both", [f"%both{n}" for n in self._outputs])

    def _leaf(self) -> Iterator[str]:
        whole = Inlined(self._program, "v", _LANES, "splat (i1 1)")
        rest = Inlined(self._program, "s", _LANES, "%left")
        yield "test:\n%i = phi i64 [0, %entry], [%next, %latch]"
        for n in self._outputs:
            yield f"%total{n}.0 = phi {_DOUBLES} [{self._neutral}, %entry], [%more{n}, %latch]"
        yield "%at = getelementptr double, ptr %rows, i64 %i"
        yield "%goes_on = icmp slt i64 %i, %split"
        yield "br i1 %goes_on, label %vector, label %rest"
        yield f"vector:\n%x = load {_DOUBLES}, ptr %at, align 8"
        yield from whole.lines(["%x", *self._names])
        yield "br label %latch\nlatch:"
        for n, term in enumerate(whole.results()):
            yield f"%more{n} = {self._combine(f'%total{n}.0', term)}"
        yield f"%next = add i64 %i, {_LANES}\nbr label %test"

        # The spare lanes of the last vector repeat the first row, and count for nothing.
        yield "rest:\n%spare = sub i64 %size, %split\n%any = load double, ptr %rows"
        yield from _splat("%spares", "%spare", "i64") + _splat("%anys", "%any", "double")
        order = ", ".join(f"i64 {lane}" for lane in range(_LANES))
        yield f"%left = icmp sgt <{_LANES} x i64> %spares, <{order}>"
        arguments = f"ptr %at, i32 8, {_FLAGS} %left, {_DOUBLES} %anys"
        yield f"%y = call {_DOUBLES} @llvm.masked.load.v{_LANES}f64.p0({arguments})"
        yield from rest.lines(["%y", *self._names])
        for n, term in enumerate(rest.results()):
            yield f"%last{n} = select {_FLAGS} %left, {_DOUBLES} {term}, {_DOUBLES} {self._neutral}"
            # The partial sums are added as a tree, and then the last terms one by one.
            steps = [(f"%total{n}.{k}", [x ^ 2**k for x in range(_LANES)]) for k in range(3)]
            steps += [(f"%last{n}", [x] * _LANES) for x in range(_LANES - 1)]
            for k, (source, lanes) in enumerate(steps):
                mask = f"<{_LANES} x i32> <{', '.join(f'i32 {x}' for x in lanes)}>"
                other = f"%other{n}.{k}"
                yield f"{other} = shufflevector {_DOUBLES} {source}, {_DOUBLES} poison, {mask}"
                yield f"%total{n}.{k + 1} = {self._combine(f'%total{n}.{k}', other)}"
        yield from self._return("%leaf", [f"%total{n}.{len(steps)}" for n in self._outputs])
        yield from ("}", *whole.definitions, *rest.definitions)

    def _part(self, rows: str, size: str) -> str:
        return f"{self._results} @part(ptr {rows}, i64 {size}{self._statistics})"

    def _return(self, name: str, values: list[str]) -> Iterator[str]:
        so_far = "poison"
        for n, value in enumerate(values):
            yield f"{name}.{n} = insertvalue {self._results} {so_far}, {_DOUBLES} {value}, {n}"
            so_far = f"{name}.{n}"
        yield f"ret {self._results} {so_far}"


def _splat(vector: str, number: str, kind: str) -> list[str]:
    own, lanes = f"<{_LANES} x {kind}>", f"<{_LANES} x i32> zeroinitializer"
    return [
        f"{vector}.one = insertelement {own} poison, {kind} {number}, i64 0",
        f"{vector} = shufflevector {own} {vector}.one, {own} poison, {lanes}",
    ]


def _written(combine: str, neutral: str, routine: Routine, _: int) -> str:
    return "\n".join(_Reduction(combine, neutral, routine).lines())


_SUMS = partial(_written, "fadd {0} {1}, {2}", "0.0")
_MAXIMA = partial(_written, "call {0} @llvm.maximum({0} {1}, {0} {2})", "0xFFF0000000000000")
