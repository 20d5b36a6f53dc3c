"""Runs tests on a backend: NumPy, a real GPU, or the stand-in for one."""

import shutil
import sys
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module

import pytest

from tests.runtime.backends.gpu import stand_in
from variate import set_backend
from variate.numerics.arithmetic import fused
from variate.runtime.backends import selection as backend

# The modules that import CuPy are loaded a second time for the stand-in.
_MODULES = [f"variate.runtime.backends.gpu.{name}" for name in ("kernels", "block", "device")]
_on_stand_in = {"cupy": stand_in, "cupyx": stand_in}


@cache
def has_gpu():
    """Whether CuPy sees a device. One that then fails the check at start-up fails the tests."""
    try:
        return import_module("cupy").cuda.runtime.getDeviceCount() > 0
    except (ImportError, RuntimeError):
        return False


@contextmanager
def stand_in_installed(*, fusing):
    """Without `fusing` each operation is a launch of its own, which spares the C compiler."""
    if not shutil.which("cc"):
        pytest.skip("The stand-in for CuPy needs a C compiler")
    with pytest.MonkeyPatch.context() as patch:
        for name in [*_on_stand_in, *_MODULES]:
            patch.setitem(sys.modules, name, _on_stand_in.get(name))
            if name not in _on_stand_in:
                del sys.modules[name]
                _on_stand_in[name] = import_module(name)
        if not fusing:
            patch.setattr(fused, "_is_worth_compiling", lambda *_: False)
            patch.setattr(sys.modules[_MODULES[-1]].Gpu, "_loop", lambda *_: None)
        patch.setattr(backend, "gpu", None)
        patch.setattr(stand_in, "fault", None)
        patch.setattr(stand_in, "rounds_otherwise", False)
        stand_in.traffic.clear()
        yield stand_in


@contextmanager
def on_stand_in(*, fusing, least_size=None):
    """The stand-in at work, without the check at start-up."""
    with stand_in_installed(fusing=fusing):
        backend.gpu = sys.modules[_MODULES[-1]].Gpu(least_size)
        yield stand_in


@contextmanager
def on_backend(name):
    with ExitStack() as stack:
        stack.callback(set_backend, "numpy")
        if name == "stand-in":
            stack.enter_context(on_stand_in(fusing=False)).rounds_otherwise = True
        else:
            set_backend(name)
        yield
