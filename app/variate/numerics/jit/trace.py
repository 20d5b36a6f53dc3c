"""Symbols: stand-ins for blocks, which record the arithmetic that a formula does on them."""

import math
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

Kind = Literal["double", "i64", "i1"]


class Untraceable(TypeError):
    """The formula does something that only NumPy can. NumPy's own refusals are TypeErrors too."""


class Step(NamedTuple):
    """One operation on the results of earlier steps, which it names by their positions."""

    operation: str | np.ufunc
    kind: Kind
    operands: tuple[int, ...] = ()
    # Which input or which scalar this is, or the bits of a literal.
    number: int = 0


class Program(NamedTuple):
    """What a formula does. One program serves all values of its scalars."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]


class Trace:
    """The record of one run of a formula."""

    assumes = False

    def __init__(self, most_steps: float = math.inf) -> None:
        self._most_steps = most_steps
        self.scalars: list[float] = []
        self._positions: dict[Step, int] = {}
        self.inputs = 0
        self._path = self.symbol(True)
        # The elements that met something untraceable, and must be computed by NumPy.
        self.deferred = self.symbol(False)

    def input(self) -> "Symbol":
        self.inputs += 1
        return self.record(Step("input", "double", number=self.inputs - 1))

    def record(self, step: Step) -> "Symbol":
        if len(self._positions) > self._most_steps:
            raise Untraceable
        return Symbol(self, self._positions.setdefault(step, len(self._positions)), step.kind)

    def symbol(self, x: Any) -> "Symbol":
        """`x` as a symbol. Python's floats are literals, and NumPy's come from scalar inputs."""
        if isinstance(x, Symbol):
            return x
        if isinstance(x, np.ndarray) and not x.ndim:
            x = x[()]
        if isinstance(x, bool | np.bool_):
            return self.record(Step("literal", "i1", number=int(x)))
        if isinstance(x, np.float64) and 0 < abs(x) < math.inf:
            self.scalars.append(x)
            return self.record(Step("scalar", "double", number=len(self.scalars) - 1))
        if isinstance(x, float | int | np.integer):
            return self.record(Step("literal", "double", number=bits_of(float(x))))
        raise Untraceable

    def attempt(
        self, mask: "Symbol", function: Callable[..., Any], arguments: Sequence[Any]
    ) -> Any:
        """`function`'s result for the elements under `mask`, or else None: they are deferred."""
        path, deferred = self._path, self.deferred
        self._path = path & mask
        try:
            return function(*arguments)
        except TypeError:
            self.deferred = deferred | self._path
            return None
        finally:
            self._path = path

    def defer(self, mask: "Symbol") -> None:
        self.deferred |= self._path & mask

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
                Step(
                    step.operation, step.kind, tuple(places[x] for x in step.operands), step.number
                )
                for step in map(steps.__getitem__, places)
            ),
            tuple(places[result.position] for result in results),
        )


class Symbol(NDArrayOperatorsMixin):
    """A block that is yet to come. It takes the ufuncs whose results IEEE 754 fixes to the bit."""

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
        # `out` comes from `+=` and its kin, which rebind their target to what is returned.
        if method != "__call__" or options.keys() - {"out"}:
            return NotImplemented
        operands = [self.trace.symbol(x) for x in inputs]
        on_masks = all(operand.kind == "i1" for operand in operands)
        if on_masks and ufunc in _LOGIC:
            return apply(_LOGIC[ufunc], "i1", *operands)
        if not on_masks and (ufunc in _ARITHMETIC or ufunc in FORMULAS):
            return apply(
                ufunc if ufunc in FORMULAS else ufunc.__name__,
                _kind_of(ufunc),
                *map(_as_double, operands),
            )
        return NotImplemented

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        mask, *sides = map(self.trace.symbol, args)
        if sides[0].kind != sides[1].kind:
            sides = [_as_double(side) for side in sides]
        return apply("where", sides[0].kind, mask, *sides)


def apply(operation: str | np.ufunc, kind: Kind, *operands: Any) -> Any:
    """Record one of the instructions in `assembly`. Beside integers, a Python int is one too."""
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


def expanded(program: Program) -> Program:
    """The program in instructions alone. Until it is compiled, a formula's ufunc is one step."""
    trace = Trace()
    done: list[Symbol] = []
    for step in program.steps:
        operands = [done[position] for position in step.operands]
        if isinstance(step.operation, np.ufunc):
            done.append(FORMULAS[step.operation](*operands))
        else:
            done.append(trace.record(step._replace(operands=tuple(x.position for x in operands))))
    again = trace.program([done[position] for position in program.results])
    return expanded(again) if any(step.operation in FORMULAS for step in again.steps) else again


def bits_of(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


@cache
def _kind_of(ufunc: np.ufunc) -> Kind:
    return "i1" if f"{'d' * ufunc.nin}->?" in ufunc.types else "double"


def _as_double(x: Symbol) -> Any:
    return np.where(x, 1.0, 0.0) if x.kind == "i1" else x


_ARRAY_ATTRIBUTES = {name for name in dir(np.ndarray) if not name.startswith("_")}
_LOGIC: dict[np.ufunc, str] = {
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
    np.not_equal: "xor",
    np.invert: "not",
    np.logical_not: "not",
}
_ARITHMETIC = {
    *(np.add, np.subtract, np.multiply, np.divide, np.negative, np.absolute, np.copysign, np.sqrt),
    *(np.floor, np.ceil, np.rint),
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
}
# The ufuncs that are made of those. `compiled` adds to them.
FORMULAS: dict[np.ufunc, Callable[..., Any]] = {
    np.square: lambda x: x * x,
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: abs(x) == np.inf,
    np.isfinite: lambda x: abs(x) < np.inf,
    np.maximum: lambda a, b: np.where((a > b) | np.isnan(a), a, b),
    np.minimum: lambda a, b: np.where((a < b) | np.isnan(a), a, b),
    np.fmax: lambda a, b: np.where((a > b) | np.isnan(b), a, b),
    np.fmin: lambda a, b: np.where((a < b) | np.isnan(b), a, b),
}
