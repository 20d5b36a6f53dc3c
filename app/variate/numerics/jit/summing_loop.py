"""Compiles a program into a ufunc that adds up its results, and stores none of them."""

from collections.abc import Iterator
from typing import Any

from variate.numerics.jit.assembly import LONG_PROGRAM, Loop
from variate.numerics.jit.expansion import expanded
from variate.numerics.jit.loops import cached_loop
from variate.numerics.jit.program import Program, signature
from variate.numerics.jit.ufuncs import from_assembly

# Each result has this many partial sums, one for each element of the widest vector.
LANES = 16


def summing_ufunc(program: Program) -> Any:
    """`ufunc(*rows, scalars, out)` adds each result, over all rows, to its `LANES` of `out`.

    Rows are contiguous. Each set of scalars, along their last axis, has its own row of `out`.
    """
    return cached_loop(program, _compiled)


def _compiled(program: Program) -> Any:
    inputs = len(signature(program)[0])
    layout = "(n)," * inputs + "(k)->(m)"
    return from_assembly(_assembly(expanded(program)), "summed", "d" * (inputs + 1), "d", layout)


def _assembly(program: Program) -> str:
    inputs = len(signature(program)[0])
    # The width fixes the order of the additions, so it is the same on every processor.
    width = LANES if len(program.steps) < LONG_PROGRAM else LANES // 2
    lanes = ", ".join(f"i64 {lane}" for lane in range(width))
    lines = [
        "define void @loop(ptr %arguments, ptr %dimensions, ptr %strides, ptr %data) {",
        "entry:",
        "%sets = load i64, ptr %dimensions",
        "%count.at = getelementptr i64, ptr %dimensions, i64 1",
        "%count = load i64, ptr %count.at",
        f"%split = and i64 %count, -{width}",
        "%left = sub i64 %count, %split",
        f"%left.one = insertelement <{width} x i64> poison, i64 %left, i64 0",
        f"%left.all = {_first_in_all_lanes('%left.one', width, 'i64')}",
        f"%is_left = icmp sgt <{width} x i64> %left.all, <{lanes}>",
        "br label %set.test",
        "set.test:",
        "%set = phi i64 [0, %entry], [%set.next, %set.latch]",
        "%set.more = icmp slt i64 %set, %sets",
        "br i1 %set.more, label %set.body, label %end",
        "set.body:",
    ]
    for n in range(inputs + 2):
        lines += [
            f"%argument{n} = getelementptr ptr, ptr %arguments, i64 {n}",
            f"%first{n} = load ptr, ptr %argument{n}",
            f"%set_stride{n}.at = getelementptr i64, ptr %strides, i64 {n}",
            f"%set_stride{n} = load i64, ptr %set_stride{n}.at",
            f"%skipped{n} = mul i64 %set, %set_stride{n}",
            f"%base{n} = getelementptr i8, ptr %first{n}, i64 %skipped{n}",
        ]
    vectors, rest = _Adding(program, "v", width), _AddingRest(program, "s", width)
    lines += [
        "br label %v.test",
        *vectors.lines("[0, %set.body]", "%split", "s.test"),
        *rest.lines("[%split, %v.test]", "%count", "set.latch"),
        "set.latch:",
        "%set.next = add i64 %set, 1",
        "br label %set.test",
    ]
    return "\n".join([*lines, "end:", "ret void", "}", *vectors.definitions, *rest.definitions])


class _Adding(Loop):
    def _results(self) -> Iterator[str]:
        doubles, out = self._of("double"), f"%base{len(self._inputs) + 1}"
        for number, position in enumerate(self._program.results):
            total = f"%{self._name}.total{number}"
            yield f"{total}.at = getelementptr double, ptr {out}, i64 {number * LANES}"
            yield f"{total}.old = load {doubles}, ptr {total}.at, align 8"
            yield from self._add(total, self._value(position))
            yield f"store {doubles} {total}, ptr {total}.at, align 8"

    def _add(self, total: str, term: str) -> Iterator[str]:
        yield f"{total} = fadd {self._of('double')} {total}.old, {term}"


class _AddingRest(_Adding):
    """The rows that do not fill a vector. The spare lanes repeat the first, and add nothing.

    A loop of single elements would be simpler, but LLVM aborts the process on some calls that pass
    a mask of one lane.
    """

    def _load(self, value: str) -> Iterator[str]:
        doubles, mask = self._of("double"), f"{self._of('i1')} %is_left"
        yield f"{value}.first = load double, ptr {value}.at, align 8"
        yield f"{value}.one = insertelement {doubles} poison, double {value}.first, i64 0"
        yield f"{value}.all = {_first_in_all_lanes(f'{value}.one', self._width, 'double')}"
        arguments = f"ptr {value}.at, i32 8, {mask}, {doubles} {value}.all"
        yield f"{value} = call {doubles} @llvm.masked.load.v{self._width}f64.p0({arguments})"

    def _add(self, total: str, term: str) -> Iterator[str]:
        doubles, mask = self._of("double"), f"{self._of('i1')} %is_left"
        yield f"{total}.term = select {mask}, {doubles} {term}, {doubles} zeroinitializer"
        yield from super()._add(total, f"{total}.term")


def _first_in_all_lanes(value: str, width: int, kind: str) -> str:
    vector = f"<{width} x {kind}>"
    return f"shufflevector {vector} {value}, {vector} poison, <{width} x i32> zeroinitializer"
