"""Compiles programs into true NumPy ufuncs, which release the GIL and report overflow."""

import ctypes
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from variate.numerics.jit.assembly import assembly, width_for
from variate.numerics.jit.expansion import expanded
from variate.numerics.jit.native import (
    MAY_EXECUTE,
    Code,
    compiler_lock,
    loaded,
    numpy_function,
    require_executable_memory,
)
from variate.numerics.jit.program import Program, signature, uses_scalars
from variate.numerics.jit.strides import inner_loop, inner_loop_data
from variate.numerics.jit.trace import FORMULAS, Trace

_NO_IDENTITY = -1
# The slot of PyUFunc_FromFuncAndDataAndSignature.
_CONSTRUCTOR_SLOT = 31
# The memory that an engine takes beside its machine code, as measured on x86-64.
_ENGINE_BYTES = 48 * 2**10


def _constructor() -> Callable[..., Any]:
    pointer, text, number = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
    arguments = (pointer, pointer, text, *[number] * 4, text, text, number, text)
    return ctypes.PYFUNCTYPE(ctypes.py_object, *arguments)(numpy_function(_CONSTRUCTOR_SLOT))


_new_ufunc = _constructor()


def compiled(formula: Callable[..., Any]) -> Any:
    """A ufunc of a formula on symbols, under the formula's name. Other traces inline it."""
    trace = Trace()
    result = formula(*(trace.input() for _ in inspect.signature(formula).parameters))
    ufunc = as_ufunc(trace.program([result]), formula.__name__)
    FORMULAS[ufunc] = formula
    return ufunc


def as_ufunc(program: Program, name: str) -> Any:
    """The program as a ufunc. If it uses scalars, their array is one more input, the last."""
    program = expanded(program)
    (inputs, results), width, layout = signature(program), width_for(program), None
    sizes = [np.dtype(code).itemsize for code in inputs + results]
    if uses_scalars(program):
        layout = "()," * len(inputs) + "(k)->" + ",".join(["()"] * len(results))
        sizes.insert(len(inputs), 0)
        inputs += "d"

    def through_buffers(kernel: int) -> tuple[int, Any]:
        return inner_loop(), inner_loop_data(kernel, width, len(inputs), sizes)

    return from_assembly(assembly(program, width), name, inputs, results, layout, through_buffers)


def from_assembly(
    text: str,
    name: str,
    inputs: str,
    results: str,
    layout: str | None,
    adapt: Callable[[int], tuple[int, Any]] = lambda address: (address, None),
) -> Any:
    """The ufunc of `@loop` in the text. Its types are NumPy's characters.

    `adapt` gives the inner loop and its data, where `@loop` is not that loop itself.
    """
    if not MAY_EXECUTE:
        # Importing must still work, so that the command can say what is wrong.
        return partial(require_executable_memory)
    with compiler_lock:
        engine, size = loaded(text)
        address, context = adapt(engine.get_function_address("loop"))

    loops = (ctypes.c_void_p * 1)(address)
    data = (ctypes.c_void_p * 1)(ctypes.cast(context, ctypes.c_void_p))
    types, label = bytes(np.dtype(code).num for code in inputs + results), name.encode()
    core = layout and layout.encode()
    counts = (1, len(inputs), len(results))
    ufunc = _new_ufunc(loops, data, types, *counts, _NO_IDENTITY, label, None, 0, core)
    # NumPy keeps only pointers to these.
    ufunc.borrowed, ufunc.context = (Code(engine), loops, data, types, label), context
    ufunc.nbytes = size + _ENGINE_BYTES
    return ufunc
