"""Writes loops over the axes of vectors and matrices in Python, as LLVM's assembly language.

A traced formula sees one number at a time. A function here indexes whole arrays instead. It runs
once, while it is compiled: arithmetic on a `Value` writes an instruction, and the body of
`for i in code.range(n)` writes the body of a loop.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from variate.numerics.jit.trace import bits_of

DOUBLE_BYTES, CACHE_LINE = 8, 64
_PREFETCH_BYTES = 2048


class Value:
    """An integer, a double or a flag, or a vector that has one in each of its `lanes`."""

    def __init__(self, code: "Code", name: str, kind: str, lanes: int = 0) -> None:
        self.code, self.name, self.kind, self.lanes = code, name, kind, lanes
        self.type = _type(kind, lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __add__(self, other: Any) -> "Value":
        return self._with(other, "add", "fadd")

    def __sub__(self, other: Any) -> "Value":
        return self._with(other, "sub", "fsub")

    def __mul__(self, other: Any) -> "Value":
        return self._with(other, "mul", "fmul")

    def __truediv__(self, other: Any) -> "Value":
        return self._with(other, "sdiv", "fdiv")

    def __and__(self, other: Any) -> "Value":
        return self._with(other, "and", "")

    def __lt__(self, other: Any) -> "Value":
        return self._with(other, "icmp slt", "fcmp olt", "i1")

    def __gt__(self, other: Any) -> "Value":
        return self._with(other, "icmp sgt", "fcmp ogt", "i1")

    def __neg__(self) -> "Value":
        return self.new(f"fneg {self}")

    def equals(self, other: Any) -> "Value":
        return self._with(other, "icmp eq", "fcmp oeq", "i1")

    def where(self, chosen: "Value", other: Any) -> "Value":
        """`np.where` under this flag."""
        return chosen.new(f"select {self}, {chosen}, {chosen.like(other)}")

    def call(self, intrinsic: str, *others: Any) -> "Value":
        """One of LLVM's functions of this value and of others like it."""
        arguments = ", ".join(str(self.like(x)) for x in (self, *others))
        return self.new(f"call {self.type} @llvm.{intrinsic}({arguments})")

    def converted(self, instruction: str, kind: str) -> "Value":
        return self.new(f"{instruction} {self} to {_type(kind, self.lanes)}", kind)

    def shuffled(self, lanes: Sequence[int]) -> "Value":
        """The vector of these lanes."""
        places = self.code.constants(lanes, "i32")
        instruction = f"shufflevector {self}, {self.type} poison, {places}"
        return self.code.value(instruction, self.kind, len(lanes))

    def like(self, x: Any) -> "Value":
        """A Python number or a value, with the lanes of this one."""
        return self.code.spread(x, self.lanes, self.kind)

    def new(self, instruction: str, kind: str = "") -> "Value":
        return self.code.value(instruction, kind or self.kind, self.lanes)

    def _with(self, other: Any, of_integers: str, of_doubles: str, kind: str = "") -> "Value":
        operation = of_doubles if self.kind == "double" else of_integers
        return self.new(f"{operation} {self}, {self.like(other).name}", kind)


class Variable:
    """A value that changes in a loop or a branch."""

    def __init__(self, start: Value) -> None:
        self._start, self._slot = start, start.code.slot(start.type)
        self.value = start

    @property
    def value(self) -> Value:
        return self._start.new(f"load {self._start.type}, {self._slot}")

    @value.setter
    def value(self, x: Value) -> None:
        x.code.lines.append(f"store {x}, {self._slot}")


class Lanes(NamedTuple):
    """A vector's place on an axis. Its first `length` lanes are `active`: before the axis ends."""

    first: Value
    length: Value
    active: Value


class View(NamedTuple):
    """An array of doubles, with its strides in bytes. Indexing leaves out its first axes."""

    address: Value
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]

    def at(self, *indices: Any) -> "View":
        code, address = self.address.code, self.address
        for index, stride in zip(indices, self.strides, strict=False):
            offset = code.spread(stride) * index
            address = address.new(f"getelementptr i8, {address}, {offset}")
        return View(address, self.shape[len(indices) :], self.strides[len(indices) :])

    def starting_at(self, first: Value) -> "View":
        return self._replace(address=self.at(first).address)

    def transposed(self) -> "View":
        return View(self.address, self.shape[::-1], self.strides[::-1])

    def load(self, lanes: int = 0) -> Value:
        """The first number, or so many that are next to each other."""
        instruction = f"load {_type('double', lanes)}, {self.address}, align 8"
        return self.address.code.value(instruction, "double", lanes)

    def store(self, x: Any) -> None:
        x = x if isinstance(x, Value) else self.address.code.spread(x, kind="double")
        x.code.lines.append(f"store {x}, {self.address}, align 8")

    def read(self, lanes: Lanes) -> Value:
        """A vector along the first axis. Only its active lanes mean anything."""
        code, start, width = self.address.code, self.starting_at(lanes.first), lanes.active.lanes
        found = Variable(code.spread(0.0, width, "double"))
        for is_contiguous in self._stride_cases(DOUBLE_BYTES):
            if is_contiguous:
                found.value = _masked("load", start.address, lanes.active)
                start.prefetch(width)
                continue
            for is_repeated in self._stride_cases(0):
                if is_repeated:
                    found.value = code.spread(start.load(), width)
                else:
                    found.value = start.gathered(lanes.active, code.constants(range(width)))
        return found.value

    def gathered(self, active: Value, *indices: Value) -> Value:
        """The numbers at a vector of indices for each axis."""
        addresses = self.address
        for index, stride in zip(indices, self.strides, strict=True):
            addresses = index.new(f"getelementptr i8, {addresses}, {index * stride}", "ptr")
        return _masked("gather", addresses, active)

    def write(self, lanes: Lanes, x: Value) -> None:
        """Store the active lanes along the first axis."""
        code, start = x.code, self.at(lanes.first)
        for is_contiguous in self._stride_cases(DOUBLE_BYTES):
            if is_contiguous:
                arguments = f"{x}, {start.address}, i32 8, {lanes.active}"
                code.lines.append(f"call void @llvm.masked.store({arguments})")
                start.prefetch(x.lanes)
            else:
                # Few processors can scatter, and those do it no faster.
                (buffer := View(code.slot(x.type), (), (DOUBLE_BYTES,))).store(x)
                for lane in code.range(0, lanes.length):
                    self.at(lanes.first + lane).store(buffer.at(lane).load())

    def _stride_cases(self, stride: int) -> Iterator[bool]:
        """A branch on whether the first axis has this stride, unless that is known already."""
        if isinstance(own := self.strides[0], Value):
            return self.address.code.cases(own.equals(stride))
        return iter([own == stride])

    def prefetch(self, count: int) -> None:
        """Ask for so many numbers some way ahead. Masked loads do not make the processor do so."""
        for offset in range(_PREFETCH_BYTES, _PREFETCH_BYTES + count * DOUBLE_BYTES, CACHE_LINE):
            ahead = self.address.new(f"getelementptr i8, {self.address}, i64 {offset}")
            ahead.code.lines.append(f"call void @llvm.prefetch.p0({ahead}, i32 0, i32 3, i32 1)")


class Code:
    """The text of a function in LLVM's assembly language, as it is being written."""

    def __init__(self) -> None:
        self.slots: list[str] = []
        self.lines: list[str] = []
        # The other functions of the module.
        self.definitions: list[str] = []

    def value(self, instruction: str, kind: str, lanes: int = 0) -> Value:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return Value(self, f"%v{len(self.lines) - 1}", kind, lanes)

    def slot(self, content: str) -> Value:
        self.slots.append(f"%slot{len(self.slots)} = alloca {content}")
        return Value(self, f"%slot{len(self.slots) - 1}", "ptr")

    def spread(self, x: Any, lanes: int = 0, kind: str = "i64") -> Value:
        """A value, or a Python number of this kind, in each of so many lanes."""
        if not isinstance(x, Value):
            digits = f"0x{bits_of(x):016X}" if kind == "double" else str(int(x))
            return Value(self, f"splat ({kind} {digits})" if lanes else digits, kind, lanes)
        if x.lanes == lanes:
            return x
        one = self.value(f"insertelement <1 x {x.kind}> poison, {x}, i32 0", x.kind, 1)
        return one.shuffled([0] * lanes)

    def constants(self, numbers: Sequence[int], kind: str = "i64") -> Value:
        return Value(self, f"<{', '.join(f'{kind} {n}' for n in numbers)}>", kind, len(numbers))

    def range(self, start: Any, stop: Any, step: int = 1) -> Iterator[Value]:
        """A loop. Its body is written once, with the counter that this yields."""
        counter, name = Variable(self.spread(start)), f"loop{len(self.lines)}"
        self.lines.append(f"br label %{name}\n{name}:")
        goes_on = (index := counter.value) < stop
        self.lines.append(f"br {goes_on}, label %{name}.body, label %{name}.end\n{name}.body:")
        yield index
        counter.value = index + step
        self.lines.append(f"br label %{name}\n{name}.end:")

    def blocks(self, start: Any, stop: Value, size: int) -> Iterator[tuple[Value, int]]:
        """The start and the size of each block: as many of `size` as fit, and then single ones."""
        split = stop - ((stop - start) & (size - 1))
        yield from ((first, size) for first in self.range(start, split, size))
        yield from ((first, 1) for first in self.range(split, stop))

    def vectors(self, stop: Value, lanes: int, *, peels: bool = False) -> Iterator[Lanes]:
        """A loop along an axis, a vector at a time.

        One that `peels` writes its body twice, so that only the last vector needs a mask.
        """
        start = stop & -lanes if peels else 0
        for first in self.range(0, start, lanes) if peels else ():
            yield Lanes(first, self.spread(lanes), self.spread(True, lanes, "i1"))
        for first in self.range(start, stop, lanes):
            count = (stop - first).call("smin", lanes)
            active = self.constants(range(lanes), "i32") < count.converted("trunc", "i32")
            yield Lanes(first, count, active)

    def cases(self, condition: Value) -> Iterator[bool]:
        """A branch. Its body is written twice: for a condition that holds, and that fails."""
        name = f"case{len(self.lines)}"
        self.lines.append(f"br {condition}, label %{name}.True, label %{name}.False")
        for holds in (True, False):
            self.lines.append(f"{name}.{holds}:")
            yield holds
            self.lines.append(f"br label %{name}.end")
        self.lines.append(f"{name}.end:")


def _type(kind: str, lanes: int) -> str:
    return f"<{lanes} x {kind}>" if lanes else kind


def _masked(intrinsic: str, addresses: Value, active: Value) -> Value:
    zeros = active.code.spread(0.0, active.lanes, "double")
    arguments = f"{addresses}, i32 8, {active}, {zeros}"
    return zeros.new(f"call {zeros.type} @llvm.masked.{intrinsic}({arguments})")
