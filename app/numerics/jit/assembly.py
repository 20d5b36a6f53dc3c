"""Writes a program as the inner loop of a NumPy ufunc, in LLVM's assembly language."""

from collections.abc import Iterator

from app.numerics.jit.trace import Program, Step

# Elements in flight. Several registers' worth, so that a long chain of steps does not stall.
_WIDTH = 16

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
        f"%whole = and i64 %count, -{_WIDTH}",
        f"%split = select i1 {dense}, i64 %whole, i64 0",
        "br label %v.test",
        *_loop(program, "v", _WIDTH, "[0, %entry]", "%split", "s.test"),
        *_loop(program, "s", 1, "[%split, %v.test]", "%count", "end"),
    ]
    return "\n".join([*lines, "end:", "ret void", "}"])


def uses_scalars(program: Program) -> bool:
    return any(step.operation == "scalar" for step in program.steps)


def _loop(
    program: Program, name: str, width: int, start: str, stop: str, then: str
) -> Iterator[str]:
    vectors = {"D": f"<{width} x double>", "I": f"<{width} x i64>", "B": f"<{width} x i1>"}
    inputs = len(signature(program)[0])

    def operand(position: int) -> str:
        step = program.steps[position]
        return _literal(step) if step.operation == "literal" else f"%{name}{position}"

    def address(n: int) -> Iterator[str]:
        yield f"%{name}.offset{n} = mul i64 %{name}.i, %stride{n}"
        yield f"%{name}.at{n} = getelementptr i8, ptr %base{n}, i64 %{name}.offset{n}"

    yield f"{name}.test:"
    yield f"%{name}.i = phi i64 {start}, [%{name}.next, %{name}.body]"
    yield f"%{name}.more = icmp slt i64 %{name}.i, {stop}"
    yield f"br i1 %{name}.more, label %{name}.body, label %{then}"
    yield f"{name}.body:"
    for position, step in enumerate(program.steps):
        it = operand(position)
        if step.operation == "input":
            yield from address(step.number)
            yield f"{it} = load {vectors['D']}, ptr %{name}.at{step.number}, align 8"
        elif step.operation == "scalar":
            yield f"{it}.at = getelementptr double, ptr %base{inputs}, i64 {step.number}"
            yield f"{it}.one = load <1 x double>, ptr {it}.at, align 8"
            lanes = f"<{width} x i32> zeroinitializer"
            yield f"{it} = shufflevector <1 x double> {it}.one, <1 x double> poison, {lanes}"
        elif step.operation != "literal":
            template, own = _INSTRUCTIONS[str(step.operation)], f"<{width} x {step.kind}>"
            yield f"{it} = " + template.format(*map(operand, step.operands), T=own, **vectors)
    for n, position in enumerate(program.results, inputs + uses_scalars(program)):
        yield from address(n)
        if program.steps[position].kind == "i1":
            yield f"%{name}.bytes{n} = zext {vectors['B']} {operand(position)} to <{width} x i8>"
            yield f"store <{width} x i8> %{name}.bytes{n}, ptr %{name}.at{n}, align 1"
        else:
            yield f"store {vectors['D']} {operand(position)}, ptr %{name}.at{n}, align 8"
    yield f"%{name}.next = add i64 %{name}.i, {width}"
    yield f"br label %{name}.test"


def _literal(step: Step) -> str:
    digits = f"0x{step.number:016X}" if step.kind == "double" else step.number
    return f"splat ({step.kind} {digits})"
