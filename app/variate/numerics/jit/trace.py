"""Symbols: placeholders for blocks, which record the arithmetic that a formula does on them."""

import math
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from variate.numerics.jit.program import Kind, Program, Routine, Step


class Untraceable(TypeError):
    """The formula does something that only NumPy can. NumPy's own refusals are TypeErrors too."""


class Trace:
    """The record of one run of a formula.

    `callable_ufuncs` names the ufuncs of NumPy and SciPy that the target can call, if not all.
    Without `has_scalars` the formula gets no scalar inputs, so every number is a constant.
    """

    assumes = False
    # Whether the cases of `patch_uncommon` are traced too, and not deferred.
    is_complete = False

    def __init__(
        self,
        most_steps: float = math.inf,
        callable_ufuncs: frozenset[str] | None = None,
        *,
        has_scalars: bool = True,
    ) -> None:
        self.most_steps, self.callable_ufuncs = most_steps, callable_ufuncs
        self.has_scalars = has_scalars
        self.scalars: list[float] = []
        self._positions: dict[Step, int] = {}
        self.inputs = self.steady_inputs = 0
        self._always, self._never = self.symbol(True), self.symbol(False)
        # The elements that take the branch which is being traced.
        self._path = self._always
        # The elements that met something untraceable, and must be computed by NumPy.
        self.deferred = self._never

    @property
    def length(self) -> int:
        return len(self._positions)

    def input(self, kind: Kind = "double") -> "Symbol":
        self.inputs += 1
        return self.record(Step("input", kind, number=self.inputs - 1))

    def record(self, step: Step) -> "Symbol":
        positions = self._positions
        if len(positions) > self.most_steps:
            raise Untraceable
        return Symbol(self, positions.setdefault(step, len(positions)), step.kind)

    def symbol(self, x: Any) -> "Symbol":
        """`x` as a symbol. Python's floats are literals, and NumPy's come from scalar inputs."""
        if type(x) is Symbol:
            if x.trace is not self:
                raise RuntimeError("A loop or a subroutine used a block that it was not passed")
            return x
        if type(x) is float:
            return self.record(Step("literal", "double", (), bits_of(x)))
        if isinstance(x, np.ndarray) and not x.ndim:
            x = x[()]
        if isinstance(x, bool | np.bool_):
            return self.record(Step("literal", "i1", number=int(x)))
        if self.has_scalars and isinstance(x, np.float64) and 0 < abs(x) < math.inf:
            return self.scalar(x)
        if isinstance(x, float | int | np.integer):
            return self.symbol(float(x))
        return self.scalar(x)

    def scalar(self, x: Any) -> "Symbol":
        """A number that is the same for all elements, and is not compiled into the program."""
        if not isinstance(x, np.float64):
            raise Untraceable
        self.scalars.append(x)
        return self.record(Step("scalar", "double", number=len(self.scalars) - 1))

    def attempt(
        self, mask: "Symbol", function: Callable[..., Any], arguments: Sequence[Any]
    ) -> Any:
        """`function`'s result for the elements under `mask`, or else None: they are deferred."""
        path, deferred = self._path, self.deferred
        self._path = self._on_path(mask)
        try:
            return function(*arguments)
        except TypeError:
            self.deferred = deferred
            self.defer(self._always)
            return None
        finally:
            self._path = path

    def defer(self, mask: "Symbol") -> None:
        mask = self._on_path(mask)
        self.deferred = self.deferred | mask if self.has_deferred else mask

    @property
    def has_deferred(self) -> bool:
        return self.deferred.position != self._never.position

    def _on_path(self, mask: "Symbol") -> "Symbol":
        return mask if self._path is self._always else self._path & mask

    def call(self, routine: Routine, operands: Sequence["Symbol"]) -> list["Symbol"]:
        call = self.record(Step(routine, "i1", tuple(x.position for x in operands))).position
        kinds = routine.output_kinds()
        return [self.record(Step("output", kind, (call,), n)) for n, kind in enumerate(kinds)]

    def program(self, results: Sequence["Symbol"]) -> Program:
        """The steps that lead to `results`, and all the inputs."""
        steps = list(self._positions)
        needed = {result.position for result in results}
        for position, step in reversed(list(enumerate(steps))):
            if position in needed or step.operation == "input":
                needed.update((position, *step.operands))
        places = {old: new for new, old in enumerate(sorted(needed))}
        return Program(
            tuple(
                Step(operation, kind, tuple(map(places.__getitem__, operands)), number)
                for operation, kind, operands, number in map(steps.__getitem__, places)
            ),
            tuple(places[result.position] for result in results),
            self.steady_inputs,
        )


class InnerTrace(Trace):
    """The trace of a loop's body. Whatever it needs from the outer trace becomes an input."""

    def __init__(self, outer: Trace) -> None:
        super().__init__(outer.most_steps, outer.callable_ufuncs, has_scalars=outer.has_scalars)
        self._outer, self.is_complete = outer, outer.is_complete
        self._imported: dict[int, Symbol] = {}
        # What the outer trace passes for each input.
        self.operands: list[Symbol] = []

    def variable(self, start: Any) -> "Symbol":
        """An input that changes from round to round."""
        self.operands.append(self._outer.symbol(start))
        return self.input(self.operands[-1].kind)

    def invariant(self, x: "Symbol") -> "Symbol":
        if x.position not in self._imported:
            self._imported[x.position] = self.variable(x)
        return self._imported[x.position]

    def scalar(self, x: Any) -> "Symbol":
        return self.invariant(self._outer.symbol(x))


class Symbol(NDArrayOperatorsMixin):
    """A block whose numbers are not known yet.

    Arithmetic that IEEE 754 fixes to the bit becomes instructions. Any other ufunc of doubles
    becomes a call of that ufunc's own C loop, so it too has the bits that it has in NumPy.
    """

    __slots__ = ("kind", "position", "trace")
    ndim = 1

    def __init__(self, trace: Trace, position: int, kind: Kind) -> None:
        self.trace = trace
        self.position = position
        self.kind = kind

    def __bool__(self) -> bool:
        raise Untraceable

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise Untraceable

    def __getattr__(self, name: str) -> Any:
        raise (Untraceable if name in _ARRAY_ATTRIBUTES else AttributeError)(name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # `out` comes from `+=` and the like, which rebind their target to what is returned.
        if method != "__call__" or (options and options.keys() - {"out"}):
            return NotImplemented
        trace = self.trace
        operands = [*map(trace.symbol, inputs)]
        operation: str | np.ufunc | None = ufunc
        kind: Kind = "i1"
        if operands[0].kind == "i1" and operands[-1].kind == "i1":
            operation = _LOGIC.get(ufunc)
        else:
            operands, kind = [*map(_as_double, operands)], _kind_of(ufunc)
            if ufunc in _ARITHMETIC:
                operation = ufunc.__name__
            elif ufunc not in FORMULAS and not _is_callable(ufunc, trace.callable_ufuncs):
                operation = None
        if operation is None:
            return NotImplemented
        return trace.record(Step(operation, kind, tuple([x.position for x in operands])))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        mask, *sides = map(self.trace.symbol, args)
        if sides[0].kind != sides[1].kind:
            sides = [_as_double(side) for side in sides]
        return apply("where", sides[0].kind, mask, *sides)


def apply(operation: str, kind: Kind, *operands: Any) -> Any:
    """Record one instruction. Among integer operands, a Python int is an integer too."""
    trace = next(x.trace for x in operands if isinstance(x, Symbol))
    positions = (
        (
            trace.record(Step("literal", "i64", number=x))
            if kind == "i64" and type(x) is int
            else trace.symbol(x)
        ).position
        for x in operands
    )
    return trace.record(Step(operation, kind, tuple(positions)))


def bits_of(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


@cache
def _kind_of(ufunc: np.ufunc) -> Kind:
    return "i1" if f"{'d' * ufunc.nin}->?" in ufunc.types else "double"


@cache
def _is_callable(ufunc: np.ufunc, names: frozenset[str] | None) -> bool:
    if names is not None and ufunc.__name__ not in names:
        return False
    # `x ** 2` is `np.square` on an array, but `np.power` on a symbol, and they may round apart.
    return ufunc is not np.power and not ufunc.signature and f"{'d' * ufunc.nin}->d" in ufunc.types


def _as_double(x: Symbol) -> Any:
    return np.where(x, 1.0, 0.0) if x.kind == "i1" else x


_ARRAY_ATTRIBUTES = {name for name in dir(np.ndarray) if not name.startswith("_")}
_LOGIC: dict[np.ufunc, str] = {
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
    np.not_equal: "xor",
    np.equal: "same",
    np.invert: "not",
    np.logical_not: "not",
}
_ARITHMETIC = {
    *(np.add, np.subtract, np.multiply, np.divide, np.negative, np.absolute, np.copysign, np.sqrt),
    *(np.floor, np.ceil, np.rint),
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
}
# The ufuncs that are made of those instructions. The decorator `compiled` adds to them.
FORMULAS: dict[Any, Callable[..., Any]] = {
    np.square: lambda x: x * x,
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: abs(x) == np.inf,
    np.isfinite: lambda x: abs(x) < np.inf,
    np.signbit: lambda x: np.copysign(1.0, x) < 0,
    np.maximum: lambda a, b: np.where((a > b) | np.isnan(a), a, b),
    np.minimum: lambda a, b: np.where((a < b) | np.isnan(a), a, b),
    np.fmax: lambda a, b: np.where((a > b) | np.isnan(b), a, b),
    np.fmin: lambda a, b: np.where((a < b) | np.isnan(b), a, b),
}
