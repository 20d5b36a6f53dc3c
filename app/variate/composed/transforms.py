"""The transforms that users apply to a distribution."""

import inspect
from typing import Any, ClassVar, dataclass_transform

from variate.composed.maps import AffineMap, ExpMap, PowerMap, SigmoidMap, SoftplusMap, TanhMap
from variate.composed.monotone import Map
from variate.core.constraints import non_zero, real
from variate.core.declaration import Declaration, Parameter
from variate.immutable import Immutable, declared_parameters


@dataclass_transform(eq_default=False, field_specifiers=(Parameter,))
class Transform(Immutable):
    """A map of the reals. Its parameters broadcast, and are validated, with the distribution's."""

    formulas: ClassVar[type[Map]]
    __signature__: ClassVar[inspect.Signature]
    _name_field = "type"

    # The formulas, bound to the whole tensors.
    map: Map

    def __init_subclass__(cls, formulas: type[Map] | None = None) -> None:
        if formulas is None:
            return
        cls.formulas, cls.parameters = formulas, declared_parameters(cls)
        cls.declaration = formulas.declaration = Declaration(cls.__name__.lower(), cls.parameters)
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        cls.__signature__ = inspect.Signature([inspect.Parameter(n, kind) for n in cls.parameters])

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if kwargs or len(args) != len(self.parameters):
            given = self.__signature__.bind(*args, **kwargs).arguments
        else:
            given = dict(zip(self.parameters, args, strict=True))
        tensors = self.declaration.tensors(given)
        vars(self).update(_arguments=tensors, map=self.formulas(**tensors))


class Affine(Transform, formulas=AffineMap):
    """loc + scale·x."""

    loc: Parameter = Parameter(real, "the shift", example=1)
    scale: Parameter = Parameter(non_zero, "the factor", example=2)


class Exp(Transform, formulas=ExpMap):
    """e to the power of x."""


class Power(Transform, formulas=PowerMap):
    """x to the power of `exponent`, for an x that is never negative."""

    exponent: Parameter = Parameter(non_zero, "the power to raise to", example=2)


class Sigmoid(Transform, formulas=SigmoidMap):
    """1 / (1 + exp(-x))."""


class Tanh(Transform, formulas=TanhMap):
    """The hyperbolic tangent of x."""


class Softplus(Transform, formulas=SoftplusMap):
    """log(1 + exp(x))."""
