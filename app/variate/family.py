"""The base of the plain families, whose arguments are the parameters that they declare."""

import inspect
import re
from collections.abc import Hashable, Mapping
from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, dataclass_transform

from variate.algorithms.evaluate import derived_parameter_job
from variate.core.batch import Batch
from variate.core.declaration import Declaration, Parameter
from variate.core.equivalents import Equivalent
from variate.core.formulas import Formulas
from variate.core.structure import Structure, copied_operands
from variate.distribution import Distribution
from variate.immutable import declared_parameters, read_only
from variate.numerics.caching import lazy_property
from variate.runtime.tensors import Doubles

Implementation = TypeVar("Implementation", bound=type[Formulas])


@dataclass_transform(eq_default=False, field_specifiers=(Parameter, field))
class _Typed(Distribution):
    """Lets type checkers and editors derive a constructor from a subclass's `Parameter` fields."""


class Family(_Typed):
    """A plain family. A subclass declares its parameters, and `implemented_by` its formulas."""

    scipy: ClassVar[Equivalent | None] = None
    # Whether torch.distributions has a class of this name, with the same parameters.
    in_torch: ClassVar[bool] = False
    __signature__: ClassVar[inspect.Signature]
    _argument_names: ClassVar[dict[str, None]]
    _structures: ClassVar[dict[Hashable, Structure]]

    if TYPE_CHECKING:
        validate_args: bool | None = field(default=None, kw_only=True)  # type: ignore[assignment]

    def __init_subclass__(cls) -> None:
        cls._structures = {}
        if not (parameters := declared_parameters(cls)):
            return
        cls.family = re.sub(r"(?<=[^A-Z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", cls.__name__).lower()
        cls.parameters = parameters
        cls.declaration = Declaration(cls.family, parameters, vars(cls).get("scipy"))
        cls._argument_names = dict.fromkeys([*parameters, "validate_args"])
        argument = partial(inspect.Parameter, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)
        cls.__signature__ = inspect.Signature(
            [
                argument(name) if name in cls.declaration.required else argument(name, default=None)
                for name in cls._argument_names
            ]
        )

    @classmethod
    def implemented_by(cls, formulas: Implementation) -> Implementation:
        """The decorator for the class that has this family's formulas."""
        cls.formulas, formulas.declaration = formulas, cls.declaration
        # Every instance of a plain family has the same value, so the class can have it too.
        cls.discrete = formulas.discrete  # type: ignore[method-assign, assignment]
        return formulas

    def __init__(self, *args: Any, validate_args: bool | None = None, **kwargs: Any) -> None:
        # The call's form: how many arguments are positional, and the keywords of the rest.
        form = (len(args), *kwargs) if kwargs else len(args)
        operands = None
        if structure := self._structures.get(form):
            ordered = (*args, *map(kwargs.get, structure.names[len(args) :])) if kwargs else args
            if (operands := copied_operands(ordered)) and structure.accepts(operands):
                state = vars(self)
                state["structure"], state["operands"] = structure, operands
                state["_validates"] = validate_args is None or bool(validate_args)
                return

        given = self._bound(args, kwargs, validate_args)
        self._initialise(self.declaration.tensors(given), given.get("validate_args"))
        if structure and operands:
            structure.learn_rules(self.batch, operands)
        elif not structure and len(args) + len(kwargs) == len(self._arguments):
            # Every argument is an input: none is None, nor a positional `validate_args`.
            self._structures[form] = self.structure

    @lazy_property
    def _arguments(self) -> Mapping[str, Any]:
        return self.declaration.tensors(dict(zip(self.structure.names, self.operands, strict=True)))

    def _bound(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], validate_args: bool | None
    ) -> dict[str, Any]:
        """The constructor's arguments by name."""
        names = self._argument_names
        if validate_args is not None:
            kwargs = kwargs | {"validate_args": validate_args}
        given = dict(zip(names, args, strict=False), **kwargs)
        is_complete = self.declaration.required <= given.keys() <= names.keys()
        if not is_complete or len(given) < len(args) + len(kwargs):
            # This raises Python's usual TypeError, and is too slow to run on every call.
            self.__signature__.bind(*args, **kwargs)
        return given

    def parameter(self, name: str) -> Doubles:
        if name in self._arguments:
            return super().parameter(name)
        # It depends only on the parameter given instead, and has its shape and missing values.
        partner = self.declaration.partners[name]
        alone = self._batch_of({partner: self._arguments[partner]}, validate_args=False)
        return read_only(derived_parameter_job(alone, name).run()[name])

    def _batch_of(self, arguments: Mapping[str, Any], validate_args: bool | None) -> Batch[Any]:
        rules = self.declaration.rules(arguments)
        return Batch(
            self.formulas(**arguments), rules, validate_args is None or bool(validate_args)
        )
