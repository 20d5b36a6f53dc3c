"""The interface of a distribution's formulas, whatever the shape of its events."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Self

from variate.core.declaration import Declaration
from variate.core.support import Bounds
from variate.numerics.arithmetic.array import Array
from variate.numerics.arithmetic.branching import take
from variate.numerics.arithmetic.dual import primal
from variate.numerics.uniforms import Lane
from variate.runtime.errors import InvalidInput
from variate.runtime.rules import Rule
from variate.runtime.specification import CLOSED_FORM_COST
from variate.runtime.tiles import Shape


class Parametric:
    """Functions of one block of parameters, which are attributes. Nothing is validated here.

    A `Batch` holds an instance whose `block` has the whole input tensors. That instance only
    answers questions about structure and cost. `bind` makes from it the instances that compute.
    """

    declaration: ClassVar[Declaration]
    block: Mapping[str, Array]
    # The formulas that these are composed of, by the prefix of their inputs' paths.
    parts: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, **block: Array) -> None:
        vars(self).update(block, block=block)

    def bind(self, block: Mapping[str, Array]) -> Self:
        """The same formulas on other numbers, named by their paths."""
        return type(self)(**block)

    def gather(self, index: Array) -> Self:
        """The same formulas on some of the block's elements."""
        return self.bind(take(self.block, index))

    def detached(self) -> Self:
        """The same formulas on constants: their results have no derivatives."""
        return self.bind({name: primal(x) for name, x in self.block.items()})

    def structure(self) -> Hashable:
        """All that the formulas depend on, apart from the numbers in the block."""
        return type(self), *self.block

    def input_rules(self) -> Sequence[Rule]:
        """The conditions under which it is safe to run the formulas."""
        return self.declaration.rules(self.block)

    def differentiable(self) -> list[str]:
        """The inputs that results have derivatives in."""
        parameters = self.declaration.parameters
        return [name for name in self.block if not parameters[name].constraint.integer]


class Formulas(Parametric, ABC):
    """A distribution on one block. It has a method for each statistic among its `operations`."""

    operations: ClassVar[Sequence[str]]
    bounds: ClassVar[Bounds] = Bounds()
    # How many axes one outcome has: 0 for a number, 1 for a vector, 2 for a matrix.
    event_rank: ClassVar[int] = 0
    # Approximate nanoseconds per element, for operations that take far longer than a closed form.
    costs: ClassVar[Mapping[str, int]] = {}
    uniforms_per_draw: ClassVar[int] = 1
    # Whether it is the distribution of an angle, whose density repeats beyond its support.
    is_periodic: ClassVar[bool] = False

    discrete: bool = False

    @abstractmethod
    def at_point(self, operation: str, x: Array) -> Array:
        """One of `POINTS` at any `x`: outside the support, on its ends, infinite or NaN."""

    def at_observation(self, operation: str, x: Array) -> Array:
        """`at_point` as a caller sees it. The density of an angle repeats beyond its support."""
        return self.at_point(operation, x)

    def takes_angles(self) -> bool:
        """Whether `at_observation` has a density that repeats."""
        return self.is_periodic

    @abstractmethod
    def sample(self, uniforms: Sequence[Array]) -> Array:
        """A draw for each element, from one uniform of each of the `lanes`."""

    def from_levels(self, levels: Array) -> Array:
        """A draw for each element by inversion, from uniforms in the shape of its event.

        Each uniform goes through a quantile, which may be conditional on the entries before it.
        Sobol draws use this, so it must never change.
        """
        raise NotImplementedError

    def draws_by_inversion(self) -> bool:
        """Whether it has `from_levels`."""
        return type(self).from_levels is not Formulas.from_levels

    def statistic(self, name: str) -> Array:
        return getattr(self, name)()

    def event_shape(self) -> Shape:
        """The shape of one outcome. It is called on whole tensors, and may refuse their shapes."""
        return ()

    def derived_parameter(self, name: str) -> Array:
        """A parameter that was not given, from the one that was given instead."""
        raise NotImplementedError

    def lanes(self) -> list[Lane]:
        """The independent streams of uniforms that one draw reads."""
        return [(), *((lane,) for lane in range(1, self.uniforms_per_draw))]

    def cost(self, operation: str) -> int:
        return self.costs.get(operation, CLOSED_FORM_COST)

    def differentiable_in_draws(self, wrt: Sequence[str]) -> list[str]:
        """The inputs that a draw has derivatives in. It may refuse one of `wrt` with a reason."""
        return self.differentiable()

    def scalar_formulas(self) -> Any:
        """On whole tensors: the `Univariate` formulas of a distribution of one number, or None."""
        return None

    def may_have_gaps(self) -> bool:
        """Whether the support can fall into separate intervals, for some numbers in the block."""
        return False

    def require(self, operation: str) -> None:
        """Refuse an operation that this distribution does not have."""
        if operation not in self.operations:
            detail = f"has no {operation}: its operations are {', '.join(self.operations)}"
            raise InvalidInput(("distribution",), detail)
