"""A batch of distributions as the algorithms see it: formulas, and the tensors to run them on."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, Generic, TypeVar

from variate.core.formulas import Formulas
from variate.core.multivariate import Multivariate, Work
from variate.core.operations import EVENT_SHAPED
from variate.numerics.arithmetic.array import Array
from variate.numerics.multivariate.rowwise import is_on_host
from variate.runtime.conversion import as_tensor
from variate.runtime.errors import InvalidInput
from variate.runtime.events import EventJob
from variate.runtime.job import Job
from variate.runtime.rules import Rule, enforce
from variate.runtime.tensors import Tensor, shape_of
from variate.runtime.tiles import Shape

Kind = TypeVar("Kind", bound=Formulas, covariant=True)


class Batch(Generic[Kind]):
    """`formulas` is bound to the whole input tensors, which are also available as `inputs`.

    With `validate_args`, a rule is enforced as soon as it is known. Otherwise it is added to
    `unchecked`, and a job gives NaN for the elements that break it. `rules` has both kinds.
    """

    __slots__ = (
        "_bound",
        "event_shape",
        "formulas",
        "inputs",
        "rules",
        "shape",
        "unchecked",
        "validate_args",
    )

    def __init__(self, formulas: Kind, rules: Sequence[Rule], validate_args: bool) -> None:
        self.formulas = formulas
        self._bound: Kind | None = None
        self.inputs: Mapping[str, Tensor] = formulas.block
        self.shape = shape_of(self.inputs)
        self.event_shape = formulas.event_shape()
        self.validate_args = validate_args
        self.rules = rules
        self.unchecked: Sequence[Rule] = ()
        self.unchecked = self.check(rules, self.inputs)

    @property
    def has_tables(self) -> bool:
        """One discrete distribution can tabulate its masses and tails for a large block."""
        return self.formulas.discrete and self.shape in ((), (1,))

    def check(self, rules: Sequence[Rule], inputs: Mapping[str, Tensor]) -> Sequence[Rule]:
        """Enforce more rules now, or defer them. Returns all the rules that a job must check."""
        if not self.validate_args:
            return [*self.unchecked, *rules]
        enforce(rules, inputs)
        return self.unchecked

    def bind(self, block: Mapping[str, Array], prefix: str = "") -> Kind:
        """The formulas on one block of a job, where this batch's inputs have the `prefix`."""
        own = {path: block[prefix + path] for path in self.inputs}
        if (
            self.shape
            or not isinstance(self.formulas, Multivariate)
            or not is_on_host(*own.values())
        ):
            return self.formulas.bind(own)
        # One distribution has one block, so what its formulas work out serves every tile and call.
        self._bound = self._bound or self.formulas.bind(own)
        return self._bound

    def as_outcomes(self, name: str, numbers: Any) -> Tensor:
        """An argument whose elements are outcomes, and so must have the batch's event shape."""
        tensor = as_tensor(name, numbers, len(self.event_shape))
        if tensor.event_shape != self.event_shape:
            got, needed = list(tensor.event_shape), list(self.event_shape)
            raise InvalidInput((name,), f"has events of shape {got}, and must have {needed}")
        return tensor

    def output_events(self, outputs: Sequence[str]) -> dict[str, Shape]:
        """The event shape of each of these operations' results that has one."""
        if not self.event_shape:
            return {}
        shapes = dict.fromkeys(EVENT_SHAPED, self.event_shape) | {
            "covariance": self.event_shape * 2
        }
        return {name: shapes[name] for name in outputs if name in shapes}

    def adapted(self, job: Job, operations: Sequence[str]) -> Job:
        """A job that runs these operations, as an `EventJob` if the formulas are multivariate."""
        if not isinstance(self.formulas, Multivariate):
            return job
        work = reduce(Work.plus, map(self.formulas.work, operations))
        return EventJob.like(job, parameter_shape=self.shape, **work._asdict())
