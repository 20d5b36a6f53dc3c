"""Compiles programs into true NumPy ufuncs, which release the GIL and report overflow."""

import ctypes
import inspect
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy._core._multiarray_umath import _UFUNC_API  # type: ignore[import-not-found]

from variate.numerics.jit.assembly import assembly, signature, uses_scalars
from variate.numerics.jit.trace import FORMULAS, Program, Trace, expanded

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

_NO_IDENTITY = -1
# The place of PyUFunc_FromFuncAndDataAndSignature in NumPy's C API, which is a stable one.
_CONSTRUCTOR_SLOT = 31


def _constructor() -> Callable[..., Any]:
    pointer, text, number = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
    open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(pointer), ctypes.py_object, text)
    api = open_capsule(("PyCapsule_GetPointer", ctypes.pythonapi))(_UFUNC_API, None)
    arguments = (pointer, pointer, text, *[number] * 4, text, text, number, text)
    return ctypes.PYFUNCTYPE(ctypes.py_object, *arguments)(api[_CONSTRUCTOR_SLOT])


_new_ufunc = _constructor()


def compiled(formula: Callable[..., Any]) -> Any:
    """A ufunc of a formula on symbols, under the formula's name. Other traces take it in whole."""
    trace = Trace()
    result = formula(*(trace.input() for _ in inspect.signature(formula).parameters))
    ufunc = as_ufunc(trace.program([result]), formula.__name__)
    FORMULAS[ufunc] = formula
    return ufunc


def as_ufunc(program: Program, name: str) -> Any:
    """The program as a ufunc. If it uses scalars, their array is one more input, the last."""
    inputs, results = signature(program)
    layout = None
    if uses_scalars(program):
        layout = "()," * len(inputs) + "(k)->" + ",".join(["()"] * len(results))
        inputs += "d"
    return from_assembly(assembly(expanded(program)), name, inputs, results, layout)


def from_assembly(text: str, name: str, inputs: str, results: str, layout: str | None) -> Any:
    """The ufunc whose inner loop is `loop` in the text. Its types are NumPy's characters."""
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), jit=True
    )
    # A context of its own, so that all of a kernel's memory goes when the kernel does.
    module = llvm.parse_assembly(text, llvm.create_context())
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()

    loops = (ctypes.c_void_p * 1)(engine.get_function_address("loop"))
    data = (ctypes.c_void_p * 1)()
    types, label = bytes(np.dtype(code).num for code in inputs + results), name.encode()
    core = layout and layout.encode()
    counts = (1, len(inputs), len(results))
    ufunc = _new_ufunc(loops, data, types, *counts, _NO_IDENTITY, label, None, 0, core)
    # NumPy keeps only pointers to these.
    ufunc.borrowed = (engine, loops, data, types, label)
    return ufunc
