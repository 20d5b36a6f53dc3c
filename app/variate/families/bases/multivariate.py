"""The base of the families of vectors and matrices that users hold."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack, overload

from variate.algorithms.fitting.event_result import EventFit, EventFits
from variate.algorithms.fitting.groups import Keys
from variate.algorithms.fitting.plan import FitKeywords
from variate.core.batch import Batch
from variate.core.declaration import Declaration
from variate.core.multivariate import Multivariate
from variate.family import Family
from variate.immutable import read_only
from variate.runtime.errors import InvalidInput
from variate.runtime.job import Job
from variate.runtime.rules import enforce
from variate.runtime.tensors import Doubles, Numbers, Tensor, shape_of


class _WithForms(Declaration):
    """Lets any number of parameters be given instead of one, such as a matrix's three forms."""

    def __init__(self, plain: Declaration) -> None:
        vars(self).update(vars(plain), alternatives=[])
        self._forms: dict[str, list[str]] = {}
        for usual, other in plain.alternatives:
            self._forms.setdefault(usual, [usual]).append(other)

    def tensors(self, given: Mapping[str, Any]) -> dict[str, Tensor]:
        for names in self._forms.values():
            if sum(given.get(name) is not None for name in names) != 1:
                listed = f"{', '.join(names[:-1])} and {names[-1]}"
                raise InvalidInput((), f"needs exactly one of {listed}")
        return super().tensors(given)


class MultivariateFamily(Family):
    """A plain family whose outcomes or parameters are vectors or matrices."""

    formulas: ClassVar[type[Multivariate]]

    if TYPE_CHECKING:
        # No type tells a batch of data sets from one of matrices, so a batch needs a cast.
        @overload  # type: ignore[override, no-overload-impl]
        @classmethod
        def fit(
            cls, value: Numbers, *, group_by: None = None, **keywords: Unpack[FitKeywords]
        ) -> EventFit[Self]: ...

        @overload
        @classmethod
        def fit(
            cls, value: Numbers, *, group_by: Keys, **keywords: Unpack[FitKeywords]
        ) -> EventFits[Self]: ...

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "declaration" in vars(cls):
            cls.declaration = _WithForms(cls.declaration)

    def parameter(self, name: str) -> Doubles:
        if name in self._arguments or name not in self.parameters:
            return super().parameter(name)
        # It depends only on the form that was given instead, and has its shape.
        usual = self.parameters[name].instead_of or name
        (given,) = (x for x in self._arguments if (self.parameters[x].instead_of or x) == usual)
        batch, event = self.batch, self._arguments[given].event_shape
        inputs = {k: x for k, x in batch.inputs.items() if k == given or k not in self.parameters}
        job = Job(
            lambda block: [self.formulas(**block).derived_parameter(name)],
            name,
            inputs,
            shape_of(inputs),
            [name],
            cost=1,
            unchecked=[rule for rule in batch.unchecked if rule.names[0] == given],
            event_shapes={name: event},
        )
        return read_only(batch.adapted(job, ["variance"]).run()[name])

    def _batch_of(self, arguments: Mapping[str, Any], validate_args: bool | None) -> Batch[Any]:
        # Sizes are checked first, since deriving an input may take long.
        self.formulas(**arguments).event_shape()
        shape_of(arguments)
        formulas = self.formulas(**arguments, **self.formulas.derived_inputs(arguments))
        of_entries = self.declaration.rules(arguments)
        rules = [*of_entries, *formulas.event_rules()]
        try:
            return Batch(formulas, rules, validate_args is None or bool(validate_args))
        except InvalidInput as error:
            refusal = error
        # A bad entry is the cause of whatever else is wrong with its event, so it is named alone.
        enforce(of_entries, formulas.block)
        raise refusal


def common_size(tensors: Mapping[str, Tensor], *names: str) -> int:
    """The length of the first event axis of these parameters, which must agree and not be 0."""
    first, size = names[0], tensors[names[0]].event_shape[0]
    for name in names:
        shape = tensors[name].event_shape
        if not all(shape):
            raise InvalidInput((name,), "must not be empty")
        if shape[0] != size:
            detail = f"has events of shape {list(shape)}, and {first} has {size} entries"
            raise InvalidInput((name,), f"{detail}: event axes do not broadcast")
    return size
