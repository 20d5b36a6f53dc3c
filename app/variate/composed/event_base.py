"""What the compositions of vectors and matrices share: parts, their inputs, and event axes."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from variate.algorithms.lifted import Lifted
from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.core.multivariate import Multivariate
from variate.core.univariate import Univariate
from variate.numerics.arithmetic.array import Array
from variate.numerics.multivariate.reverse import reshape, shape_of
from variate.runtime.events import where_holds
from variate.runtime.parts import as_dense
from variate.runtime.rules import Rule, enforce
from variate.runtime.tensors import Dense, Tensor


class EventComposed(Multivariate):
    """A multivariate distribution made of parts, whose inputs are its own under their paths.

    It may take some last batch axes of a part as event axes. Its own tensors then have those as
    event axes too, and `bind` hands them back to the part as the batch axes that they were.
    """

    def __init__(self, parts: Mapping[str, Any], inputs: Mapping[str, Tensor]) -> None:
        self.parts = {at: Lifted(x) if isinstance(x, Univariate) else x for at, x in parts.items()}
        self.block: dict[str, Array] = dict(inputs)
        # The instance that holds the whole tensors, which a bound one asks about shapes.
        self.whole: Any = self
        self.discrete = next(iter(self.parts.values())).discrete
        self._paths = {at: list(part.block) for at, part in self.parts.items()}
        # For each input, how many of the part's batch axes are event axes here.
        self._taken: dict[str, int] = {}

    def take_axes(self, at: str, count: int) -> None:
        """Make the last `count` batch axes of a part event axes."""
        for name, tensor in self.parts[at].block.items():
            rank = len(tensor.event_shape) + min(count, len(tensor.shape))
            if rank != len(tensor.event_shape):
                tensor = as_dense(tensor).with_event_rank(rank)  # noqa: PLW2901
            self.block[at + name], self._taken[at + name] = tensor, count

    def bind(self, block: Mapping[str, Array]) -> Self:
        bound: Self = copy.copy(self.whole)
        bound.block = dict(block)
        bound.parts = {
            at: part.bind({x: self._for_part(at, x, block[at + x]) for x in self._paths[at]})
            for at, part in self.whole.parts.items()
        }
        return bound

    def _for_part(self, at: str, name: str, x: Array) -> Array:
        """A block, with axes of length 1 in place of any taken ones that its tensor lacks."""
        rank, shape = len(self.whole.block[at + name].event_shape), shape_of(x)
        own_rank = len(self.whole.parts[at].block[name].event_shape)
        lacking, cut = self._taken.get(at + name, 0) + own_rank - rank, len(shape) - rank
        return reshape(x, shape[:cut] + (1,) * lacking + shape[cut:]) if lacking and cut else x

    def structure(self) -> Hashable:
        parts = (part.structure() for part in self.parts.values())
        return type(self), self.event_rank, *parts, *self.block

    def offer(self, operations: Sequence[str]) -> None:
        """Narrow the operations of this kind of composition to those that this one has."""
        vars(self)["operations"] = [x for x in type(self).operations if x in operations]

    def differentiable(self) -> list[str]:
        of_parts = [at + x for at, part in self.parts.items() for x in part.differentiable()]
        return of_parts + self.own_differentiable()

    def differentiable_in_draws(self, wrt: Sequence[str]) -> list[str]:
        return [
            at + name
            for at, part in self.parts.items()
            for name in (
                part.differentiable_in_draws(()) if isinstance(part, Formulas) else part.block
            )
        ]

    def draws_by_inversion(self) -> bool:
        parts = (part for part in self.parts.values() if isinstance(part, Formulas))
        return super().draws_by_inversion() and all(part.draws_by_inversion() for part in parts)

    def own_differentiable(self) -> list[str]:
        return []

    def own_rules(self) -> list[Rule]:
        """The conditions on the inputs that belong to no distribution, as they were given."""
        return []

    def as_batch(
        self, given: Mapping[str, Tensor], inherited: Sequence[Rule], validate_args: bool
    ) -> Batch[Any]:
        """`given` has the inputs before axes were taken, and `inherited` their unchecked rules."""
        given = {**self.block, **given}
        if validate_args:
            enforce(self.own_rules(), given)
        rules = inherited if validate_args else [*inherited, *self.own_rules()]
        unchecked = [self._for_events(rule, given) for rule in rules]
        batch = Batch(self, (), validate_args)
        batch.unchecked = [*unchecked, *batch.check(self.event_rules(), self.block)]
        return batch

    def _for_events(self, rule: Rule, given: Mapping[str, Tensor]) -> Rule:
        """The rule on this composition's own tensors: one bad element spoils its whole event."""
        taken = max(len(given[name].shape) - len(self.block[name].shape) for name in rule.names)
        if not taken:
            return rule
        holds = where_holds(rule, given).all(axis=tuple(range(-taken, 0)))
        self.block[name := f"validity {len(self.block)}"] = Dense(np.asarray(holds, float))
        return Rule((name,), lambda x: x == 1, rule.demand)
