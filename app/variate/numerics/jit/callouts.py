"""Lets compiled code call a ufunc of NumPy or SciPy, through the C loop that NumPy would call."""

import ctypes

import numpy as np

from variate.numerics.jit.native import numpy_function, pointer

# PyUFunc_getfperr, which returns the processor's flags and clears them, and two of its bits.
_TAKE_FLAGS_SLOT = 28
_OVERFLOW, _UNDERFLOW = 2, 4


class _UfuncHead(ctypes.Structure):
    """The first fields of NumPy's public `PyUFuncObject`, after those of every Python object."""

    _fields_ = (
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_size_t)),
        ("data", ctypes.POINTER(ctypes.c_size_t)),
    )


def callout_assembly(ufunc: np.ufunc, width: int) -> str:
    """A function of a mask and vectors, which applies the ufunc to the elements under the mask.

    It packs those elements and makes one call. Some loops clear the overflow and underflow flags,
    which say whether the caller needs extended range, so it raises again any that were set.
    """
    head = _UfuncHead.from_address(id(ufunc) + object.__basicsize__)
    which = ufunc.types.index(f"{'d' * ufunc.nin}->d")
    loop, data = head.functions[which], head.data[which] if head.data else 0
    doubles, bits, inputs = f"<{width} x double>", f"i{width}", range(ufunc.nin)

    def each(line: str, numbers: range = inputs) -> str:
        return "\n".join(line.replace("#", str(n)) for n in numbers)

    arguments = range(ufunc.nin + 1)
    return f"""
    define fastcc {doubles} @shared(<{width} x i1> %active {each(f", {doubles} %x#")}) {{
    entry:
      {each(f"%whole# = alloca {doubles}", arguments)}
      {each(f"%packed# = alloca {doubles}", arguments)}
      %arguments = alloca [{len(arguments)} x ptr]
      %strides = alloca <{len(arguments)} x i64>
      %size = alloca i64
      %scratch = alloca double
      {each(f"store {doubles} %x#, ptr %whole#")}
      store {doubles} zeroinitializer, ptr %whole{ufunc.nin}
      {each("%argument# = getelementptr ptr, ptr %arguments, i64 #", arguments)}
      {each("store ptr %packed#, ptr %argument#", arguments)}
      store <{len(arguments)} x i64> splat (i64 8), ptr %strides
      %all = bitcast <{width} x i1> %active to {bits}
      %none = icmp eq {bits} %all, 0
      br i1 %none, label %end, label %pack
    pack:
      {_next_element("pack", "entry", bits)}
      {each("%from# = getelementptr double, ptr %whole#, i64 %pack.lane")}
      {each("%to# = getelementptr double, ptr %packed#, i64 %pack.index")}
      {each("%value# = load double, ptr %from#")}
      {each("store double %value#, ptr %to#")}
      br i1 %pack.more, label %pack, label %call
    call:
      store i64 %pack.count, ptr %size
      %flags = call i32 {pointer(numpy_function(_TAKE_FLAGS_SLOT))}()
      call void {pointer(loop)}(ptr %arguments, ptr %size, ptr %strides, ptr {pointer(data)})
      %range = and i32 %flags, {_OVERFLOW | _UNDERFLOW}
      %exceeded = icmp ne i32 %range, 0
      br i1 %exceeded, label %raise, label %called
    raise:
      %small = icmp eq i32 %range, {_UNDERFLOW}
      %extreme = select i1 %small, double 1.0e-300, double 1.0e300
      store volatile double %extreme, ptr %scratch
      %factor = load volatile double, ptr %scratch
      %product = fmul double %factor, %factor
      store volatile double %product, ptr %scratch
      br label %called
    called:
      br label %unpack
    unpack:
      {_next_element("unpack", "called", bits)}
      %from = getelementptr double, ptr %packed{ufunc.nin}, i64 %unpack.index
      %to = getelementptr double, ptr %whole{ufunc.nin}, i64 %unpack.lane
      %value = load double, ptr %from
      store double %value, ptr %to
      br i1 %unpack.more, label %unpack, label %end
    end:
      %result = load {doubles}, ptr %whole{ufunc.nin}
      ret {doubles} %result
    }}"""


def _next_element(block: str, before: str, bits: str) -> str:
    """The head of a loop over the set bits of `%all`."""
    return f"""
      %{block}.left = phi {bits} [%all, %{before}], [%{block}.rest, %{block}]
      %{block}.index = phi i64 [0, %{before}], [%{block}.count, %{block}]
      %{block}.wide = zext {bits} %{block}.left to i64
      %{block}.lane = call i64 @llvm.cttz.i64(i64 %{block}.wide, i1 true)
      %{block}.below = sub {bits} %{block}.left, 1
      %{block}.rest = and {bits} %{block}.left, %{block}.below
      %{block}.count = add i64 %{block}.index, 1
      %{block}.more = icmp ne {bits} %{block}.rest, 0"""
