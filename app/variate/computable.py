"""The base of `Distribution`: a call is computed by its plan if it has one, or else by a job."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from variate.algorithms.differentiate import Wrt
from variate.algorithms.jobs import GRADIENT_JOBS, with_cotangent
from variate.algorithms.likelihood import Likelihood
from variate.algorithms.observations import RULES
from variate.algorithms.sample import checked_draws, sampling
from variate.core.batch import Batch
from variate.core.structure import Structure, as_operands
from variate.immutable import Immutable
from variate.numerics.caching import lazy_property
from variate.runtime.backward import Backward
from variate.runtime.job import Job
from variate.runtime.plan import Draws, Operands, Plan
from variate.runtime.tensors import Doubles, Numbers


class Computable(Immutable):
    """Holds a batch of distributions in two forms: for the algorithms, and for plans."""

    _validates: bool

    # A constructor that has a plan to validate with sets the last two of these, and leaves the
    # first for the calls that have no plan. Any other sets only the first.
    @lazy_property
    def batch(self) -> Batch[Any]:
        """What the algorithms take in place of this object."""
        batch = self._batch_of(self._arguments, validate_args=False)
        batch.validate_args, batch.unchecked = self._validates, ()
        return batch

    @lazy_property
    def structure(self) -> Structure:
        """Where this distribution finds its plans."""
        return Structure.of(self.batch)

    @lazy_property
    def operands(self) -> Operands:
        """Its inputs, as a plan takes them."""
        return as_operands(self.batch.inputs.values())

    def __getstate__(self) -> tuple[dict[str, Any], bool]:
        # A batch holds functions, which do not pickle, so it is built again from the arguments.
        kept = {k: x for k, x in vars(self).items() if k not in ("batch", "structure", "operands")}
        return kept | {"_arguments": self._arguments}, self._validates

    def __setstate__(self, state: tuple[dict[str, Any], bool]) -> None:
        vars(self).update(state[0])
        self._initialise(self._arguments, state[1])

    @abstractmethod
    def _batch_of(self, arguments: Mapping[str, Any], validate_args: bool | None) -> Batch[Any]: ...

    def _initialise(self, arguments: Mapping[str, Any], validate_args: bool | None) -> None:
        batch = self._batch_of(arguments, validate_args)
        vars(self).update(_arguments=arguments, batch=batch, _validates=batch.validate_args)

    def _single(self, operation: str, *arguments: Numbers) -> Doubles:
        """An operation of one output, whose arguments are all tensors."""
        plan = self.structure.plans.get(operation)
        if plan and (results := plan.run(self.operands + arguments)):
            return results[0]  # type: ignore[no-any-return]
        job = GRADIENT_JOBS[operation](self.batch, *arguments)
        return self._learn_and_run(operation, arguments, job)[operation]

    def _call(
        self,
        operation: str,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        wrt: Wrt,
        cotangent: Any = None,
    ) -> dict[str, Doubles]:
        """The outputs of any operation in `GRADIENT_JOBS`."""

        def job() -> Job | Likelihood:
            named = {name: _unwrapped(x) for name, x in kwargs.items()}
            return GRADIENT_JOBS[operation](self.batch, *map(_unwrapped, args), wrt=wrt, **named)

        if cotangent is not None or not self.structure.is_univariate:
            return run_job(with_cotangent(job(), cotangent))
        call = operation, repr(wrt), len(args)
        if GRADIENT_JOBS[operation] is sampling and kwargs.keys() <= {"seed", "offset"}:
            return self._outputs(call, (), job, lambda: checked_draws(*args, **kwargs))
        if operation == "log_likelihood" and kwargs.keys() <= RULES.keys():
            given = {name: x for name in RULES if (x := kwargs.get(name)) is not None}
            return self._outputs((call, *given), (*args, *given.values()), job)
        if kwargs:
            return run_job(job())
        if len(args) == 1 and isinstance(other := args[0], Computable):
            return self._outputs((call, other.structure), other.operands, job)
        return self._outputs(call, args, job)

    def _outputs(
        self,
        call: Hashable,
        arguments: Operands,
        job: Callable[[], Job | Likelihood],
        draws: Callable[[], Draws] | None = None,
    ) -> dict[str, Doubles]:
        """The outputs from the plan of this `call`, or if that cannot give them from the job."""
        if plan := self.structure.plans.get(call):
            operands = self.operands + arguments
            if results := plan.draw(operands, draws()) if draws else plan.run(operands):
                return dict(zip(plan.outputs, results, strict=True))
        return self._learn_and_run(call, arguments, job())

    def _learn_and_run(
        self, call: Hashable, arguments: Operands, job: Job | Likelihood
    ) -> dict[str, Doubles]:
        plan = Plan.of(job) if isinstance(job, Job) else job.plan()
        self.structure.learn(call, plan, self.operands + arguments)
        return run_job(job)


def _unwrapped(argument: Any) -> Any:
    return argument.batch if isinstance(argument, Computable) else argument


def run_job(job: Job | Likelihood | Backward) -> dict[str, Doubles]:
    return {name: tensor.to_numpy() for name, tensor in job.run().items()}
