"""The inner loop of every compiled ufunc, which feeds a kernel with whole, contiguous vectors.

Strided arguments and the last few elements go through buffers. So a kernel has only a vector loop,
which halves the time that it takes to compile.
"""

import ctypes
from typing import Any

from variate.numerics.jit.native import shared_address

# Elements in a buffer: a multiple of every vector's width.
_CHUNK = 256


def inner_loop() -> int:
    return shared_address(_assembly)


def inner_loop_data(kernel: int, width: int, inputs: int, sizes: list[int]) -> Any:
    """What NumPy passes to the inner loop. `sizes` has the bytes in an element of each argument.

    The array of scalars has size 0, and is passed on as it is.
    """
    return (ctypes.c_int64 * (4 + len(sizes)))(kernel, width, inputs, len(sizes), *sizes)


def _assembly() -> str:
    return f"""
    define void @shared(ptr %arguments, ptr %dimensions, ptr %strides, ptr %data) {{
    entry:
      %count = load i64, ptr %dimensions
      %kernel = load ptr, ptr %data
      {_element("width", "i64", "%data", "1")}
      {_element("inputs", "i64", "%data", "2")}
      {_element("all", "i64", "%data", "3")}
      %sizes = getelementptr i64, ptr %data, i64 4
      %places = alloca ptr, i64 %all
      %buffers = alloca [{_CHUNK} x double], i64 %all, align 64
      %spare = sub i64 %width, 1
      %whole = sub i64 0, %width
      br label %chunk.test
    chunk.test:
      %start = phi i64 [0, %entry], [%stop, %out.test]
      %left = sub i64 %count, %start
      %more = icmp sgt i64 %left, 0
      br i1 %more, label %chunk, label %end
    chunk:
      %length = call i64 @llvm.smin.i64(i64 %left, i64 {_CHUNK})
      %stop = add i64 %start, %length
      %over = add i64 %length, %spare
      %padded = and i64 %over, %whole
      %full = icmp eq i64 %padded, %length
      br label %in.test
    in.test:
      %in.n = phi i64 [0, %chunk], [%in.next, %in], [%in.next, %in.copy]
      %repeated = phi i64 [0, %chunk], [%repeated.next, %in], [%repeated.next, %in.copy]
      %in.more = icmp slt i64 %in.n, %all
      br i1 %in.more, label %in, label %run
    in:
      {_argument("in")}
      %place = select i1 %in.direct, ptr %in.first, ptr %in.buffer
      %slot = getelementptr ptr, ptr %places, i64 %in.n
      store ptr %place, ptr %slot
      ; The buffer of a repeated number is filled once.
      %moves = icmp ne i64 %in.stride, 0
      %leads = icmp eq i64 %repeated, %in.n
      %extends = select i1 %moves, i1 false, i1 %leads
      %repeated.next = select i1 %extends, i64 %in.next, i64 %repeated
      %is_first = icmp eq i64 %start, 0
      %stale = or i1 %moves, %is_first
      %is_input = icmp slt i64 %in.n, %inputs
      %wanted = and i1 %stale, %is_input
      %copies = select i1 %in.direct, i1 false, i1 %wanted
      br i1 %copies, label %in.copy, label %in.test
    in.copy:
      call void @gather(ptr %in.buffer, ptr %in.first, i64 %in.stride, i64 %length, i64 %padded)
      br label %in.test
    run:
      call void %kernel(ptr %places, i64 %padded, i64 %repeated)
      br label %out.test
    out.test:
      %out.n = phi i64 [%inputs, %run], [%out.next, %out], [%out.next, %out.copy]
      %out.more = icmp slt i64 %out.n, %all
      br i1 %out.more, label %out, label %chunk.test
    out:
      {_argument("out")}
      br i1 %out.direct, label %out.test, label %out.copy
    out.copy:
      call void @scatter(ptr %out.buffer, ptr %out.first, i64 %out.stride, i64 %length,
                         i64 %out.size)
      br label %out.test
    end:
      ret void
    }}

    ; The padding repeats the last element, so it takes no other branch and raises no other flag.
    define internal void @gather(ptr %buffer, ptr %first, i64 %stride, i64 %length, i64 %padded) {{
    entry:
      %last = sub i64 %length, 1
      br label %copy
    copy:
      %i = phi i64 [0, %entry], [%next, %copy]
      %source = call i64 @llvm.smin.i64(i64 %i, i64 %last)
      %offset = mul i64 %source, %stride
      %from = getelementptr i8, ptr %first, i64 %offset
      %to = getelementptr i64, ptr %buffer, i64 %i
      %value = load i64, ptr %from
      store i64 %value, ptr %to
      %next = add i64 %i, 1
      %more = icmp slt i64 %next, %padded
      br i1 %more, label %copy, label %end
    end:
      ret void
    }}

    define internal void @scatter(ptr %buffer, ptr %first, i64 %stride, i64 %length, i64 %size) {{
    entry:
      %is_flag = icmp eq i64 %size, 1
      br label %copy
    copy:
      %i = phi i64 [0, %entry], [%next, %latch]
      %offset = mul i64 %i, %stride
      %to = getelementptr i8, ptr %first, i64 %offset
      br i1 %is_flag, label %byte, label %word
    byte:
      {_element("flag", "i8", "%buffer", "%i")}
      store i8 %flag, ptr %to
      br label %latch
    word:
      {_element("number", "i64", "%buffer", "%i")}
      store i64 %number, ptr %to
      br label %latch
    latch:
      %next = add i64 %i, 1
      %more = icmp slt i64 %next, %length
      br i1 %more, label %copy, label %end
    end:
      ret void
    }}"""


def _argument(name: str) -> str:
    """Where argument `%name.n` is on this chunk, and whether the kernel can use it in place."""
    return f"""
      %{name}.next = add i64 %{name}.n, 1
      {_element(f"{name}.base", "ptr", "%arguments", f"%{name}.n")}
      {_element(f"{name}.stride", "i64", "%strides", f"%{name}.n")}
      {_element(f"{name}.size", "i64", "%sizes", f"%{name}.n")}
      %{name}.offset = mul i64 %start, %{name}.stride
      %{name}.first = getelementptr i8, ptr %{name}.base, i64 %{name}.offset
      %{name}.buffer = getelementptr [{_CHUNK} x double], ptr %buffers, i64 %{name}.n
      %{name}.contiguous = icmp eq i64 %{name}.stride, %{name}.size
      %{name}.fits = and i1 %{name}.contiguous, %full
      %{name}.scalars = icmp eq i64 %{name}.size, 0
      %{name}.direct = or i1 %{name}.fits, %{name}.scalars"""


def _element(name: str, kind: str, array: str, index: str) -> str:
    return f"""
      %{name}.at = getelementptr {kind}, ptr {array}, i64 {index}
      %{name} = load {kind}, ptr %{name}.at"""
