"""Writes a program as a CUDA kernel, with a thread for each element."""

from collections.abc import Iterator

import numpy as np

from variate.numerics.jit.guards import runs
from variate.numerics.jit.program import Program, Routine, signature, uses_scalars

KERNEL_NAME = "loop"
# By default the compiler fuses multiplications into additions, which rounds differently.
OPTIONS = ("--fmad=false",)

# The ufuncs that CUDA has functions for. CuPy computes these ufuncs with the same functions.
_FUNCTIONS = {name: name for name in ("sin", "tanh", "nextafter", "erf", "erfc", "erfcx")} | {
    "ndtr": "normcdf",
    "ndtri": "normcdfinv",
}
CALLABLE_UFUNCS = frozenset(_FUNCTIONS)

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
    "same": "{0} == {1}",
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
    names = {routine: f"routine{n}" for n, routine in enumerate(dict.fromkeys(program.routines()))}
    parameters = [
        "long long count",
        *(f"const double* input{n}" for n in range(len(inputs))),
        *["const double* scalars"] * uses_scalars(program),
        *(f"{_POINTERS[code]} result{n}" for n, code in enumerate(results)),
    ]
    lines = [
        *(line for routine in names for line in _function(routine, names)),
        f'extern "C" __global__ void {KERNEL_NAME}({", ".join(parameters)}) {{',
        "long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;",
        "for (; i < count; i += (long long)gridDim.x * blockDim.x) {",
        *(f"double x{n} = input{n}[i];" for n in range(len(inputs))),
        *_body(program, names),
        *(f"result{n}[i] = v{position};" for n, position in enumerate(program.results)),
    ]
    return "\n".join([*lines, "}", "}"])


def _function(routine: Routine, names: dict[Routine, str]) -> Iterator[str]:
    """The routine as a function that returns a struct. A subroutine is a loop of one round."""
    name, program = names[routine], routine.program
    fields = " ".join(f"{_TYPES[kind]} output{n};" for n, kind in enumerate(routine.output_kinds()))
    parameters = ", ".join(f"{_TYPES[kind]} x{n}" for n, kind in enumerate(program.input_kinds()))
    ends = f"v{routine.outputs[0]} || rounds == {routine.limit}" if routine.limit else "true"
    yield f"struct {name}_outputs {{ {fields} }};"
    yield f"static __device__ __noinline__ struct {name}_outputs {name}({parameters}) {{"
    yield "for (int rounds = 1;; rounds++) {"
    yield from _body(program, names)
    yield f"struct {name}_outputs outputs = {{{', '.join(f'v{x}' for x in routine.outputs)}}};"
    yield f"if ({ends}) return outputs;"
    yield from (f"x{n} = v{position};" for n, position in enumerate(routine.next_state))
    yield "}\n}"


def _body(program: Program, names: dict[Routine, str]) -> Iterator[str]:
    for position, step in enumerate(program.steps):
        start = f"x{step.number}" if step.operation == "input" else "0"
        if step.operation == "literal":
            start = f"{step.number:#x}ULL"
            start = _EXPRESSIONS["from_bits"].format(start) if step.kind == "double" else start
        if not isinstance(step.operation, Routine):
            yield f"{_TYPES[step.kind]} v{position} = {start};"
    for positions, conditions in runs(program):
        met = " && ".join(f"v{mask}" if truth else f"!v{mask}" for mask, truth in conditions)
        yield f"if ({met}) {{" if met else "{"
        yield from (_statement(program, position, names) for position in positions)
        yield "}"


def _statement(program: Program, position: int, names: dict[Routine, str]) -> str:
    operation, _, positions, number = program.steps[position]
    operands = [f"v{x}" for x in positions]
    if isinstance(operation, Routine):
        name = names[operation]
        return f"struct {name}_outputs v{position} = {name}({', '.join(operands)});"
    if isinstance(operation, np.ufunc):
        return f"v{position} = {_FUNCTIONS[operation.__name__]}({', '.join(operands)});"
    if operation == "output":
        return f"v{position} = {operands[0]}.output{number};"
    if operation == "scalar":
        return f"v{position} = scalars[{number}];"
    return f"v{position} = {_EXPRESSIONS[operation].format(*operands)};"
