"""Turns LLVM's assembly language into machine code for this processor."""

import atexit
import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import llvmlite.binding as llvm
from numpy._core._multiarray_umath import _UFUNC_API  # type: ignore[import-not-found]

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

# Held for every call into LLVM.
compiler_lock = threading.RLock()
_is_exiting = threading.Event()
_unused_engines: list[Any] = []
_shared: dict[Hashable, tuple[Any, int]] = {}


def _may_execute() -> bool:
    try:
        llvm.check_jit_execution()
    except OSError:
        return False
    return True


MAY_EXECUTE = _may_execute()


class NoExecutableMemory(RuntimeError):
    """The system does not let this process run the code that it compiles."""


def require_executable_memory(*_: Any, **__: Any) -> None:
    """LLVM does not notice when it is denied, and the first call of a loop would crash."""
    if not MAY_EXECUTE:
        raise NoExecutableMemory(
            "Variate compiles its formulas, and this process is denied executable memory. "
            "Allow it: see systemd's MemoryDenyWriteExecute, or SELinux's execmem"
        )


class Code:
    """Owns a loop's machine code, and leaves it to the next compilation to free.

    Freeing needs LLVM's one lock, for which the event loop would wait as long as a compilation.
    """

    def __init__(self, engine: Any) -> None:
        weakref.finalize(self, _unused_engines.append, engine).atexit = False


def _target_machine() -> Any:
    return llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), jit=True
    )


# How many doubles a vector register holds, at the least that is assumed.
REGISTER_WIDTH = 8 if llvm.get_host_cpu_features().get("avx512f") else 4
_code_generator = _target_machine()


def loaded(text: str) -> tuple[Any, int]:
    """An engine that holds the text's machine code and nothing else, and the size of that code.

    An engine that compiles for itself keeps its module and a code generator, a megabyte in all.
    """
    if _is_exiting.is_set() and threading.current_thread() is not threading.main_thread():
        # This ends the thread quietly, and spares the process the rest of a kernel's modules.
        raise SystemExit
    while _unused_engines:
        _unused_engines.pop().close()
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = _code_generator.triple, str(_code_generator.target_data)
        module.verify()
        code = _code_generator.emit_object(module)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine, len(code)


def optimised(text: str) -> str:
    """The text with its variables in registers, and its loops tested at their ends."""
    with compiler_lock, llvm.create_context() as context, llvm.parse_assembly(text, context) as ir:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_loop_rotate_pass()
        options = llvm.create_pipeline_tuning_options()
        passes.run(ir, llvm.create_pass_builder(_code_generator, options))
        return str(ir)


def shared_address(write: Callable[..., str], *arguments: Hashable) -> int:
    """The address of `@shared` in the module `write(*arguments)`, which is compiled only once.

    Any kernel may hold the address, so the code stays for the life of the process.
    """
    with compiler_lock:
        if (key := (write, *arguments)) not in _shared:
            engine, _ = loaded(write(*arguments))
            _shared[key] = engine, engine.get_function_address("shared")
    return _shared[key][1]


def pointer(address: int) -> str:
    return f"inttoptr (i64 {address} to ptr)"


def numpy_function(slot: int) -> int:
    """The address of a function in NumPy's C API for ufuncs, where each has a fixed slot."""
    table = ctypes.POINTER(ctypes.c_void_p)
    open_capsule = ctypes.PYFUNCTYPE(table, ctypes.py_object, ctypes.c_char_p)
    return int(open_capsule(("PyCapsule_GetPointer", ctypes.pythonapi))(_UFUNC_API, None)[slot])


@atexit.register
def _stop_compiling() -> None:
    """LLVM must not be at work on another thread while the process tears it down."""
    _is_exiting.set()
    compiler_lock.acquire()


if hasattr(os, "register_at_fork"):
    # A child that was forked during a compilation would inherit LLVM's lock, held for ever.
    os.register_at_fork(
        before=compiler_lock.acquire,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )
