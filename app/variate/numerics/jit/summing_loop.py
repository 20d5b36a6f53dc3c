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
    lines = [
        "define void @loop(ptr %arguments, ptr %dimensions, ptr %strides, ptr %data) {",
        "entry:",
        "%sets = load i64, ptr %dimensions",
        "%count.at = getelementptr i64, ptr %dimensions, i64 1",
        "%count = load i64, ptr %count.at",
        f"%split = and i64 %count, -{width}",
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
    vectors, rest = _Adding(program, "v", width), _Adding(program, "s", 1)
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
            yield f"{total} = fadd {doubles} {total}.old, {self._value(position)}"
            yield f"store {doubles} {total}, ptr {total}.at, align 8"
