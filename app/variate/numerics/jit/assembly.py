"""Writes a program as the inner loop of a NumPy ufunc, in LLVM's assembly language."""

from collections.abc import Iterator

from variate.numerics.jit.guards import Stretch, stretches
from variate.numerics.jit.trace import Program, Step

# Elements in flight. Several registers' worth, so that a long chain of steps does not stall.
_WIDTH = 16
# A longer program keeps the processor busy by itself, and compiles sooner at half the width.
_LONG_PROGRAM = 250

# {0}, {1} and {2} are the operands. {D}, {I} and {B} are the vectors of doubles, integers and
# flags, and {T} that of the result. No instruction has leave to reorder or to contract.
_INSTRUCTIONS = {
    "add": "fadd {D} {0}, {1}",
    "subtract": "fsub {D} {0}, {1}",
    "multiply": "fmul {D} {0}, {1}",
    "divide": "fdiv {D} {0}, {1}",
    "negative": "fneg {D} {0}",
    "absolute": "call {D} @llvm.fabs({D} {0})",
    "copysign": "call {D} @llvm.copysign({D} {0}, {D} {1})",
    "sqrt": "call {D} @llvm.sqrt({D} {0})",
    "floor": "call {D} @llvm.floor({D} {0})",
    "ceil": "call {D} @llvm.ceil({D} {0})",
    "rint": "call {D} @llvm.roundeven({D} {0})",
    "multiply_add": "call {D} @llvm.fmuladd({D} {0}, {D} {1}, {D} {2})",
    "less": "fcmp olt {D} {0}, {1}",
    "less_equal": "fcmp ole {D} {0}, {1}",
    "greater": "fcmp ogt {D} {0}, {1}",
    "greater_equal": "fcmp oge {D} {0}, {1}",
    "equal": "fcmp oeq {D} {0}, {1}",
    "not_equal": "fcmp une {D} {0}, {1}",
    "where": "select {B} {0}, {T} {1}, {T} {2}",
    "and": "and {T} {0}, {1}",
    "or": "or {T} {0}, {1}",
    "xor": "xor {T} {0}, {1}",
    "not": "xor {B} {0}, splat (i1 1)",
    "to_bits": "bitcast {D} {0} to {I}",
    "from_bits": "bitcast {I} {0} to {D}",
    "add_bits": "add {I} {0}, {1}",
    "shift_left": "shl {I} {0}, {1}",
    "shift_right": "lshr {I} {0}, {1}",
}


def signature(program: Program) -> tuple[str, str]:
    """NumPy's type characters for the program's inputs, and for its results."""
    inputs = "d" * sum(step.operation == "input" for step in program.steps)
    return inputs, "".join("?" if program.steps[x].kind == "i1" else "d" for x in program.results)


def assembly(program: Program) -> str:
    """`loop(arguments, dimensions, strides, _)`, of the inputs, the results and any scalars.

    The scalars are an array that stands between the two. Contiguous arguments go by vectors, and
    what is left over goes one by one.
    """
    inputs, results = signature(program)
    types = dict(enumerate(inputs + "s" * uses_scalars(program) + results))
    lines = ["define void @loop(ptr %arguments, ptr %dimensions, ptr %strides, ptr %data) {"]
    lines += ["entry:", "%count = load i64, ptr %dimensions"]
    width = width_for(program)
    dense = "true"
    for n, code in types.items():
        lines += [
            f"%argument{n} = getelementptr ptr, ptr %arguments, i64 {n}",
            f"%base{n} = load ptr, ptr %argument{n}",
            f"%step{n} = getelementptr i64, ptr %strides, i64 {n}",
            f"%stride{n} = load i64, ptr %step{n}",
            f"%packed{n} = icmp eq i64 %stride{n}, { {'d': 8, '?': 1, 's': 0}[code] }",
            f"%dense{n} = and i1 {dense}, %packed{n}",
        ]
        dense = f"%dense{n}"
    lines += [
        f"%whole = and i64 %count, -{width}",
        f"%split = select i1 {dense}, i64 %whole, i64 0",
        "br label %v.test",
        *Loop(program, "v", width).lines("[0, %entry]", "%split", "s.test"),
        *Loop(program, "s", 1).lines("[%split, %v.test]", "%count", "end"),
    ]
    return "\n".join([*lines, "end:", "ret void", "}"])


def width_for(program: Program) -> int:
    return _WIDTH if len(program.steps) < _LONG_PROGRAM else _WIDTH // 2


def uses_scalars(program: Program) -> bool:
    return any(step.operation == "scalar" for step in program.steps)


class Loop:
    """The program over `width` elements at a time. Its names all start with `name`."""

    def __init__(self, program: Program, name: str, width: int) -> None:
        self._program, self._name, self._width = program, name, width
        self._inputs = len(signature(program)[0])
        self._vectors = {"D": self._of("double"), "I": self._of("i64"), "B": self._of("i1")}
        self._last_use = {x: at for at, step in enumerate(program.steps) for x in step.operands}
        self._block = f"{name}.body"

    def lines(self, start: str, stop: str, then: str) -> Iterator[str]:
        name = self._name
        yield f"{name}.test:"
        yield f"%{name}.i = phi i64 {start}, [%{name}.next, %{name}.latch]"
        yield f"%{name}.more = icmp slt i64 %{name}.i, {stop}"
        yield f"br i1 %{name}.more, label %{name}.body, label %{then}"
        yield f"{name}.body:"
        for stretch in stretches(self._program):
            yield from self._guarded(stretch) if stretch.conditions else self._steps(stretch)
        yield from self._results()
        yield f"br label %{name}.latch"
        yield f"{name}.latch:"
        yield f"%{name}.next = add i64 %{name}.i, {self._width}"
        yield f"br label %{name}.test"

    def _guarded(self, stretch: Stretch) -> Iterator[str]:
        """The steps, if any element needs them. Otherwise what comes of them is 0."""
        label, flags = f"{self._name}.if{stretch.positions[0]}", self._of("i1")
        needing = "splat (i1 1)"
        for n, (mask, truth) in enumerate(stretch.conditions):
            yield f"%{label}.met{n} = xor {flags} {self._value(mask)}, splat (i1 {int(not truth)})"
            yield f"%{label}.all{n} = and {flags} {needing}, %{label}.met{n}"
            needing = f"%{label}.all{n}"
        yield f"%{label}.any = call i1 @llvm.vector.reduce.or({flags} {needing})"
        yield f"br i1 %{label}.any, label %{label}, label %{label}.done"
        yield f"{label}:"
        yield from self._steps(stretch, suffix=".if")
        yield f"br label %{label}.done"
        yield f"{label}.done:"
        for at in stretch.positions:
            if self._last_use.get(at, 0) > stretch.positions[-1]:
                value, kind = self._value(at), self._of(self._program.steps[at].kind)
                skipped = f"[zeroinitializer, %{self._block}]"
                yield f"{value} = phi {kind} [{value}.if, %{label}], {skipped}"
        self._block = f"{label}.done"

    def _steps(self, stretch: Stretch, suffix: str = "") -> Iterator[str]:
        names = {at: self._value(at) + suffix for at in stretch.positions}
        for position, it in names.items():
            step = self._program.steps[position]
            own = self._of(step.kind)
            if step.operation == "input":
                yield from self._address(step.number)
                yield f"{it} = load {own}, ptr %{self._name}.at{step.number}, align 8"
            elif step.operation == "scalar":
                one, lanes = "<1 x double>", f"{self._of('i32')} zeroinitializer"
                yield f"{it}.at = getelementptr double, ptr %base{self._inputs}, i64 {step.number}"
                yield f"{it}.one = load {one}, ptr {it}.at, align 8"
                yield f"{it} = shufflevector {one} {it}.one, {one} poison, {lanes}"
            else:
                operands = (names.get(x) or self._value(x) for x in step.operands)
                template = _INSTRUCTIONS[str(step.operation)]
                yield f"{it} = " + template.format(*operands, T=own, **self._vectors)

    def _results(self) -> Iterator[str]:
        first_result = self._inputs + uses_scalars(self._program)
        for argument, position in enumerate(self._program.results, first_result):
            yield from self._store(argument, position)

    def _store(self, argument: int, position: int) -> Iterator[str]:
        yield from self._address(argument)
        value, target = self._value(position), f"%{self._name}.at{argument}"
        if self._program.steps[position].kind == "i1":
            yield f"{target}.bytes = zext {self._of('i1')} {value} to {self._of('i8')}"
            yield f"store {self._of('i8')} {target}.bytes, ptr {target}, align 1"
        else:
            yield f"store {self._of('double')} {value}, ptr {target}, align 8"

    def _address(self, argument: int) -> Iterator[str]:
        target = f"%{self._name}.at{argument}"
        yield f"{target}.offset = mul i64 %{self._name}.i, %stride{argument}"
        yield f"{target} = getelementptr i8, ptr %base{argument}, i64 {target}.offset"

    def _value(self, position: int) -> str:
        step = self._program.steps[position]
        return _literal(step) if step.operation == "literal" else f"%{self._name}{position}"

    def _of(self, kind: str) -> str:
        return f"<{self._width} x {kind}>"


def _literal(step: Step) -> str:
    digits = f"0x{step.number:016X}" if step.kind == "double" else step.number
    return f"splat ({step.kind} {digits})"
