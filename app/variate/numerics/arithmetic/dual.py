"""Forward-mode differentiation: numbers that carry their derivative in each named input."""

from collections.abc import Callable, Iterable
from functools import wraps

from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.checkpoints import checkpoint

# An input's derivative in itself. It is recognised by identity, which saves a multiplication.
ONE = 1.0
# With more derivatives than this, one operation costs as much as a whole formula does without.
_MANY = 32

Tangents = dict[str, Array]


class Dual:
    """A value with its derivatives. An input that is not among the tangents has derivative 0.

    >>> x = Dual(3.0, {"x": ONE})
    >>> (x * x + 1).tangents
    {'x': 6.0}
    """

    __slots__ = ("tangents", "value")
    # Makes NumPy defer to our reflected operators, and refuse ufuncs that would drop the tangents.
    __array_ufunc__ = None

    def __init__(self, value: Array, tangents: Tangents) -> None:
        self.value = value
        self.tangents = tangents

    def __neg__(self) -> "Dual":
        return Dual(-self.value, {name: -derivative for name, derivative in self.tangents.items()})

    def __add__(self, other: Array) -> "Dual":
        return Dual(self.value + primal(other), _sum(self.tangents, tangents(other)))

    def __sub__(self, other: Array) -> "Dual":
        derivatives = dict(self.tangents)
        for name, derivative in tangents(other).items():
            derivatives[name] = (
                derivatives[name] - derivative if name in derivatives else -derivative
            )
        return Dual(self.value - primal(other), derivatives)

    def __rsub__(self, other: Array) -> "Dual":
        return Dual(other, {}) - self

    def __mul__(self, other: Array) -> "Dual":
        factor = primal(other)
        return chain(self.value * factor, [(self, factor), (other, self.value)])

    def __truediv__(self, other: Array) -> "Dual":
        divisor = primal(other)
        quotient = self.value / divisor
        derivatives = self.tangents
        if isinstance(other, Dual):
            derivatives = _sum(derivatives, _scaled(other.tangents, -quotient))
        return Dual(
            quotient, {name: derivative / divisor for name, derivative in derivatives.items()}
        )

    def __rtruediv__(self, other: Array) -> "Dual":
        return Dual(other, {}) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def __lt__(self, other: Array) -> Mask:
        return self.value < primal(other)

    def __le__(self, other: Array) -> Mask:
        return self.value <= primal(other)

    def __gt__(self, other: Array) -> Mask:
        return self.value > primal(other)

    def __ge__(self, other: Array) -> Mask:
        return self.value >= primal(other)

    def __eq__(self, other: Array) -> Mask:
        return self.value == primal(other)

    def __ne__(self, other: Array) -> Mask:
        return self.value != primal(other)


def primal(x: Array) -> Array:
    """The value of `x`, as a constant."""
    return x.value if isinstance(x, Dual) else x


def tangents(x: Array) -> Tangents:
    return x.tangents if isinstance(x, Dual) else {}


def with_value(x: Array, value: Array) -> Array:
    """`value`, with the derivatives of `x`."""
    return Dual(value, x.tangents) if isinstance(x, Dual) else value


def chain(value: Array, partials: Iterable[tuple[Array, Array]]) -> Dual:
    """The chain rule: `value`, given its partial derivative in each of its arguments."""
    derivatives: Tangents = {}
    for argument, partial in partials:
        derivatives = _sum(derivatives, _scaled(tangents(argument), partial))
    return Dual(value, derivatives)


def with_partials(value: Array, *partials: tuple[Array, Callable[[], Array]]) -> Array:
    """Like `chain`, but each partial is computed only if its argument has derivatives."""
    needed = [(argument, partial()) for argument, partial in partials if tangents(argument)]
    return chain(value, needed) if needed else value


def primitive(
    *partials: Callable[..., Array],
) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """Give a function of constants its own partial derivatives, one for each argument.

    Each is called as `partial(result, *arguments)`, and only when that argument has derivatives.
    """

    def decorate(function: Callable[..., Array]) -> Callable[..., Array]:
        @wraps(function)
        def differentiable(*arguments: Array) -> Array:
            if Dual not in map(type, arguments):
                return function(*arguments)
            values = [primal(argument) for argument in arguments]
            result = function(*values)
            pairs = zip(arguments, partials, strict=True)
            return chain(result, [(x, rule(result, *values)) for x, rule in pairs if tangents(x)])

        return differentiable

    return decorate


def _scaled(derivatives: Tangents, factor: Array) -> Tangents:
    return {
        name: factor if derivative is ONE else derivative * factor
        for name, derivative in derivatives.items()
    }


def _sum(first: Tangents, second: Tangents) -> Tangents:
    if len(first) + len(second) > _MANY:
        checkpoint()
    total = dict(first)
    for name, derivative in second.items():
        total[name] = total[name] + derivative if name in total else derivative
    return total
