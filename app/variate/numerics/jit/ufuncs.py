"""Compiles programs into true NumPy ufuncs, which release the GIL and report overflow."""

import ctypes
import inspect
import os
import threading
import weakref
from collections.abc import Callable
from functools import partial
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
# What an engine takes beside its machine code, as measured on x86-64.
_ENGINE_BYTES = 48 * 2**10

# Held for every call into LLVM.
compiler_lock = threading.RLock()
_unused_engines: list[Any] = []


def _constructor() -> Callable[..., Any]:
    pointer, text, number = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
    open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(pointer), ctypes.py_object, text)
    api = open_capsule(("PyCapsule_GetPointer", ctypes.pythonapi))(_UFUNC_API, None)
    arguments = (pointer, pointer, text, *[number] * 4, text, text, number, text)
    return ctypes.PYFUNCTYPE(ctypes.py_object, *arguments)(api[_CONSTRUCTOR_SLOT])


def _may_execute() -> bool:
    try:
        llvm.check_jit_execution()
    except OSError:
        return False
    return True


_new_ufunc = _constructor()
_MAY_EXECUTE = _may_execute()


class NoExecutableMemory(RuntimeError):
    """The system does not let this process run the code that it compiles."""


def require_executable_memory(*_: Any, **__: Any) -> None:
    """LLVM does not notice when it is denied, and the first call of a loop would crash."""
    if not _MAY_EXECUTE:
        raise NoExecutableMemory(
            "Variate compiles its formulas, and this process is denied executable memory. "
            "Allow it: see systemd's MemoryDenyWriteExecute, or SELinux's execmem"
        )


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
    if not _MAY_EXECUTE:
        # Importing must still work, so that the command can say what is wrong.
        return partial(require_executable_memory)
    with compiler_lock:
        engine, size = _loaded(text)
        address = engine.get_function_address("loop")

    loops = (ctypes.c_void_p * 1)(address)
    data = (ctypes.c_void_p * 1)()
    types, label = bytes(np.dtype(code).num for code in inputs + results), name.encode()
    core = layout and layout.encode()
    counts = (1, len(inputs), len(results))
    ufunc = _new_ufunc(loops, data, types, *counts, _NO_IDENTITY, label, None, 0, core)
    # NumPy keeps only pointers to these.
    ufunc.borrowed = (_Code(engine), loops, data, types, label)
    ufunc.nbytes = size + _ENGINE_BYTES
    return ufunc


class _Code:
    """Owns a loop's machine code, and leaves it to the next compilation to free.

    Freeing needs LLVM's one lock, for which the event loop would wait as long as a compilation.
    """

    def __init__(self, engine: Any) -> None:
        weakref.finalize(self, _unused_engines.append, engine).atexit = False


def _target_machine() -> Any:
    return llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), jit=True
    )


_code_generator = _target_machine()


def _loaded(text: str) -> tuple[Any, int]:
    """An engine that holds the text's machine code and nothing else, and the size of that code.

    An engine that compiles for itself keeps its module and a code generator, a megabyte in all.
    """
    while _unused_engines:
        _unused_engines.pop().close()
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = _code_generator.triple, str(_code_generator.target_data)
        code = _code_generator.emit_object(module)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine, len(code)


if hasattr(os, "register_at_fork"):
    # A child that was forked during a compilation would inherit LLVM's lock, held for ever.
    os.register_at_fork(
        before=compiler_lock.acquire,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )
