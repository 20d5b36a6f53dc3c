"""What distributions share if they differ only in their numbers, and how they find their plans."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from variate.core.batch import Batch
from variate.core.univariate import Univariate
from variate.numerics.caching import BoundedCache
from variate.runtime.job import Job
from variate.runtime.plan import SCALAR_TYPES, Operands, Plan, Plans
from variate.runtime.tensors import Dense, Tensor
from variate.runtime.tiles import BLOCK_SIZE

_CONSTRUCTOR = "__init__"


class Structure:
    """A kind of distribution with the names of its inputs, and the plans of the calls made on it.

    Equal structures are one object for as long as it is cached, so it is a cheap key.
    """

    __slots__ = ("discrete", "is_univariate", "names", "plans")

    def __init__(self, batch: Batch[Any]) -> None:
        self.names = tuple(batch.inputs)
        self.discrete = bool(batch.formulas.discrete)
        self.is_univariate = isinstance(batch.formulas, Univariate)
        self.plans = Plans()

    @classmethod
    def of(cls, batch: Batch[Any]) -> "Structure":
        if (structure := _structures.get(key := batch.formulas.structure())) is None:
            structure = _structures[key] = cls(batch)
        return structure

    def learn(self, call: Hashable, plan: Plan | None, operands: Operands) -> None:
        """Keep the plan of the job that a call on these operands made, once it has one.

        It replaces an earlier plan, whose loop may be less complete.
        """
        if plan is not None and len(plan.names) == len(operands):
            self.plans[call] = plan

    def accepts(self, operands: Operands) -> bool:
        """Whether these inputs certainly broadcast and are valid. If not, a `Batch` must tell."""
        plan = self.plans.get(_CONSTRUCTOR)
        return plan is not None and plan.run(operands) is not None

    def learn_rules(self, batch: Batch[Any], operands: Operands) -> None:
        """Count one more construction towards the plan that `accepts` needs."""
        if _CONSTRUCTOR not in self.plans and self.is_univariate:
            identity = batch.formulas.structure(), _CONSTRUCTOR
            job = Job(lambda _: [], identity, batch.inputs, batch.shape, (), 1, rules=batch.rules)
            self.learn(_CONSTRUCTOR, Plan.of(job, uses=1), operands)


_structures: BoundedCache[Hashable, Structure] = BoundedCache()


def copied_operands(arguments: Iterable[Any]) -> Operands | None:
    """Numbers and small arrays, safe from the caller's later changes. None for anything else."""
    operands = []
    for x in arguments:
        if type(x) in SCALAR_TYPES:
            operands.append(x)
        elif type(x) is np.ndarray and x.size <= BLOCK_SIZE:
            operands.append(x.copy())
        else:
            return None
    return tuple(operands)


def as_operands(tensors: Iterable[Tensor]) -> Operands:
    """The array of each tensor that is just an array, and otherwise None, which plans decline."""
    return tuple([x.values if type(x) is Dense and x.missing is None else None for x in tensors])
