"""Writes an expanded program in LLVM's assembly language, as a loop over vectors."""

from collections.abc import Iterator

from variate.numerics.jit.body import Body
from variate.numerics.jit.hoisting import hoisted
from variate.numerics.jit.native import REGISTER_WIDTH
from variate.numerics.jit.program import Program, signature, uses_scalars

# A program of this many steps keeps the processor busy with fewer elements in flight.
LONG_PROGRAM = 250

# A round of a loop is too long for the processor to see the next round's loads in time.
_PREFETCH_BYTES, _CACHE_LINE = 1024, 64


def assembly(program: Program, width: int) -> str:
    """`loop(arguments, count, repeated)`, on contiguous arrays that hold a whole number of vectors.

    The arguments are the inputs, the array of scalars if there are any, and the results. The first
    `repeated` inputs are each one number throughout.
    """
    lines = ["define void @loop(ptr %arguments, i64 %count, i64 %repeated) {", "entry:"]
    for n in range(len("".join(signature(program))) + uses_scalars(program)):
        lines += [
            f"%argument{n} = getelementptr ptr, ptr %arguments, i64 {n}",
            f"%base{n} = load ptr, ptr %argument{n}",
        ]
    loop = _HoistingLoop(program, "v", width)
    lines += [*loop.allocations(), "br label %v.test", *loop.lines("[0, %entry]", "%count", "end")]
    return "\n".join([*lines, "end:", "ret void", "}", *loop.definitions])


def width_for(program: Program) -> int:
    """Several registers' worth of elements, so that a chain of dependent steps does not stall.

    A long program gets fewer if it has many results, which would not fit in the registers, or
    steady inputs, since that loop also serves single elements.
    """
    is_short = len(program.steps) < LONG_PROGRAM and not any(program.routines())
    is_for_bulk = program.result_kinds().count("double") == 1 and not program.steady_inputs
    return REGISTER_WIDTH * (4 if is_short or is_for_bulk else 2)


class Loop(Body):
    """The program over arrays. Argument n is at `%base{n}`."""

    def lines(self, start: str, stop: str, then: str) -> Iterator[str]:
        name = self._name
        yield f"{name}.test:"
        yield f"%{name}.i = phi i64 {start}, [%{name}.next, %{name}.latch]"
        yield f"%{name}.more = icmp slt i64 %{name}.i, {stop}"
        yield f"br i1 %{name}.more, label %{name}.body, label %{then}"
        yield f"{name}.body:"
        for argument, position in enumerate(self._inputs):
            value = self._value(position)
            yield f"{value}.at = getelementptr double, ptr %base{argument}, i64 %{name}.i"
            yield from self._load(value)
        yield from self._body()
        yield from self._results()
        yield f"br label %{name}.latch"
        yield f"{name}.latch:"
        yield f"%{name}.next = add i64 %{name}.i, {self._width}"
        yield f"br label %{name}.test"

    def _load(self, value: str) -> Iterator[str]:
        yield f"{value} = load {self._of('double')}, ptr {value}.at, align 8"
        yield from self._prefetch(f"{value}.at")

    def _results(self) -> Iterator[str]:
        first_result = len(self._inputs) + uses_scalars(self._program)
        for argument, position in enumerate(self._program.results, first_result):
            value, target, kind = self._value(position), f"%{self._name}.at{argument}", "double"
            if self._program.steps[position].kind == "i1":
                yield f"{target}.bytes = zext {self._of('i1')} {value} to {self._of('i8')}"
                value, kind = f"{target}.bytes", "i8"
            yield f"{target} = getelementptr {kind}, ptr %base{argument}, i64 %{self._name}.i"
            yield f"store {self._of(kind)} {value}, ptr {target}, align 1"
            if kind == "double":
                yield from self._prefetch(target)

    def _prefetch(self, address: str) -> Iterator[str]:
        for line in range(self._width * 8 // _CACHE_LINE):
            ahead = _PREFETCH_BYTES + line * _CACHE_LINE
            yield f"{address}.ahead{line} = getelementptr i8, ptr {address}, i64 {ahead}"
            yield f"call void @llvm.prefetch.p0(ptr {address}.ahead{line}, i32 0, i32 3, i32 1)"


class _HoistingLoop(Loop):
    """While the steady inputs are repeated, only the first vector does the work on them alone."""

    def __init__(self, program: Program, name: str, width: int) -> None:
        program, self._split = hoisted(program)
        super().__init__(program, name, width, self._split)
        self._last_use.update(dict.fromkeys(program.results, len(program.steps)))
        self._first_runs = [run for run in self._runs if run.positions[0] < self._split]
        self._saved = [
            at for run in self._first_runs for at in run.positions
            if self._last_use.get(at, 0) >= self._split
        ]  # fmt: skip
        self._loaded: dict[int, str] = {}

    def allocations(self) -> list[str]:
        return [f"%slot{at} = alloca {self._type(at)}" for at in self._saved]

    def _body(self) -> Iterator[str]:
        if self._first_runs:
            yield f"%is_steady = icmp sge i64 %repeated, {self._program.steady_inputs}"
            yield f"%is_later = icmp ne i64 %{self._name}.i, 0"
            yield "%is_known = and i1 %is_steady, %is_later"
            yield "br i1 %is_known, label %varying, label %steady\nsteady:"
            self._block = "steady"
            yield from self._written(self._first_runs)
            for at in self._saved:
                yield f"store {self._type(at)} {self._value(at)}, ptr %slot{at}"
            yield "br label %varying\nvarying:"
            self._block, self._loaded = "varying", {at: f"%saved{at}" for at in self._saved}
            yield from (f"%saved{at} = load {self._type(at)}, ptr %slot{at}" for at in self._saved)
        yield from self._written(self._runs[len(self._first_runs) :])

    def _value(self, position: int) -> str:
        return self._loaded.get(position) or super()._value(position)
