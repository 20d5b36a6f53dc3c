"""Writes a program as a CUDA kernel, with a thread for each element."""

from collections.abc import Iterator

from variate.numerics.jit.assembly import signature, uses_scalars
from variate.numerics.jit.guards import stretches
from variate.numerics.jit.trace import Program

KERNEL_NAME = "loop"
# Left to itself, the compiler would merge products into sums, and round otherwise than NumPy.
OPTIONS = ("--fmad=false",)

_TYPES = {"double": "double", "i64": "unsigned long long", "i1": "bool"}
_POINTERS = {"d": "double*", "?": "bool*"}
_EXPRESSIONS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "absolute": "fabs({0})",
    "copysign": "copysign({0}, {1})",
    "sqrt": "sqrt({0})",
    "floor": "floor({0})",
    "ceil": "ceil({0})",
    "rint": "rint({0})",
    "multiply_add": "fma({0}, {1}, {2})",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "where": "{0} ? {1} : {2}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "!{0}",
    "to_bits": "__double_as_longlong({0})",
    "from_bits": "__longlong_as_double({0})",
    "add_bits": "{0} + {1}",
    "shift_left": "{0} << {1}",
    "shift_right": "{0} >> {1}",
}


def cuda_source(program: Program) -> str:
    """`loop(count, inputs..., scalars, results...)` for an expanded program, in plain C.

    The array of scalars is there only if the program uses any.
    """
    inputs, results = signature(program)
    parameters = [
        "long long count",
        *(f"const double* input{n}" for n in range(len(inputs))),
        *["const double* scalars"] * uses_scalars(program),
        *(f"{_POINTERS[code]} result{n}" for n, code in enumerate(results)),
    ]
    lines = [
        f'extern "C" __global__ void {KERNEL_NAME}({", ".join(parameters)}) {{',
        "long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;",
        "for (; i < count; i += (long long)gridDim.x * blockDim.x) {",
        *_body(program),
        *(f"result{n}[i] = v{position};" for n, position in enumerate(program.results)),
    ]
    return "\n".join([*lines, "}", "}"])


def _body(program: Program) -> Iterator[str]:
    for position, step in enumerate(program.steps):
        start = f"{step.number:#x}ULL" if step.operation == "literal" else "0"
        if step.operation == "literal" and step.kind == "double":
            start = _EXPRESSIONS["from_bits"].format(start)
        yield f"{_TYPES[step.kind]} v{position} = {start};"
    for positions, conditions in stretches(program):
        met = " && ".join(f"v{mask}" if truth else f"!v{mask}" for mask, truth in conditions)
        yield f"if ({met}) {{" if met else "{"
        yield from (f"v{position} = {_expression(program, position)};" for position in positions)
        yield "}"


def _expression(program: Program, position: int) -> str:
    step = program.steps[position]
    if step.operation == "input":
        return f"input{step.number}[i]"
    if step.operation == "scalar":
        return f"scalars[{step.number}]"
    return _EXPRESSIONS[str(step.operation)].format(*(f"v{x}" for x in step.operands))
