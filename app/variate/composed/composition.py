"""The base of the composed distributions that users hold."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import count
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from variate.algorithms.lifted import Lifted
from variate.composed.base import Composed
from variate.composed.event_base import EventComposed
from variate.composed.monotone import Map
from variate.composed.transforms import Transform
from variate.core.batch import Batch
from variate.core.formulas import Formulas, Parametric
from variate.core.multivariate import Multivariate
from variate.core.structure import Structure, as_operands
from variate.core.univariate import Univariate
from variate.distribution import Distribution
from variate.numerics.arithmetic.array import Array, Mask
from variate.numerics.caching import BoundedCache
from variate.runtime.errors import InvalidInput
from variate.runtime.plan import Operands
from variate.runtime.rules import Rule
from variate.runtime.tensors import Tensor

ComposedType = TypeVar("ComposedType", bound=type[Composed] | type[EventComposed])
EventType = TypeVar("EventType", bound=type[EventComposed])

# By a composition's kind, the paths of its leaves, and the structures of those.
_structures: BoundedCache[Hashable, Structure] = BoundedCache()


class Composition(Distribution):
    """A distribution whose arguments include other distributions."""

    formulas: ClassVar[type[Composed] | type[EventComposed]]
    # Those that take their place if a part is multivariate.
    event_formulas: ClassVar[type[EventComposed]]
    # Where the composition has its mass, in words.
    support_text: ClassVar[str]
    # The fields of one such distribution in a request.
    example: ClassVar[Mapping[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.family, cls.parameters = cls.declaration.name, cls.declaration.parameters

    @classmethod
    def implemented_by(cls, formulas: ComposedType) -> ComposedType:
        """The decorator for the class that has this composition's formulas."""
        cls.formulas, formulas.declaration = formulas, cls.declaration
        return formulas

    @classmethod
    def implemented_for_events(cls, formulas: EventType) -> EventType:
        """The decorator for the class that has its `event_formulas`."""
        cls.event_formulas, formulas.declaration = formulas, cls.declaration
        return formulas

    def _initialise(self, arguments: Mapping[str, Any], validate_args: bool | None) -> None:
        leaves = _leaves(arguments)
        kinds: list[Hashable] = [type(self), *leaves.distributions, *leaves.tensors]
        operands: Operands = ()
        for part in leaves.distributions.values():
            kinds.append(part.structure)
            operands += part.operands
        for step in leaves.transforms.values():
            kinds.append(type(step))
            operands += as_operands(step.map.block.values())
        operands += as_operands(leaves.tensors.values())
        if validate_args is None:
            validate_args = all(part.validate_args for part in leaves.distributions.values())

        state, structure = vars(self), _structures.get(key := tuple(kinds))
        state["operands"] = operands
        if structure and structure.accepts(operands):
            state.update(_arguments=arguments, structure=structure, _validates=bool(validate_args))
            return
        super()._initialise(arguments, validate_args)
        _structures[key] = self.structure
        self.structure.learn_rules(self.batch, operands)

    def _batch_of(self, arguments: Mapping[str, Any], validate_args: bool | None) -> Batch[Any]:
        leaves = _leaves(arguments)
        inner = {at: x.batch for at, x in leaves.distributions.items()}
        parts: dict[str, Parametric] = {at: batch.formulas for at, batch in inner.items()}
        parts |= {at: x.map for at, x in leaves.transforms.items()}
        inputs = {at + name: x for at, part in parts.items() for name, x in part.block.items()}
        inputs |= {at[:-1]: x for at, x in leaves.tensors.items()}

        inherited = [rule.under(at) for at, part in inner.items() for rule in part.unchecked]
        scalars = {at: x if isinstance(x, Map) else _scalar_formulas(x) for at, x in parts.items()}
        if None in scalars.values() or issubclass(self.formulas, EventComposed):
            kind = (
                self.formulas if issubclass(self.formulas, EventComposed) else self.event_formulas
            )
            return kind(parts, inputs).as_batch(inputs, inherited, bool(validate_args))
        formulas = self.formulas(scalars, inputs)
        whole: Formulas = formulas
        joint = list(formulas.joint_rules())
        if any(isinstance(part, Multivariate) for part in parts.values()):
            whole = lifted = Lifted(formulas)
            joint = [_lifted_rule(lifted, number, rule) for number, rule in enumerate(joint)]
        batch = Batch(whole, formulas.own_rules(), bool(validate_args))
        batch.unchecked = [*inherited, *batch.check(joint, inputs)]
        of_parts = [rule.under(at) for at, part in inner.items() for rule in part.rules]
        batch.rules = [*of_parts, *batch.rules, *joint]
        return batch


def require_distribution(part: object, *path: str | int) -> Distribution:
    if not isinstance(part, Distribution):
        raise InvalidInput(path, "must be a distribution")
    return part


def require_univariate(part: object, *path: str | int) -> None:
    given = require_distribution(part, *path)
    if not (given.structure.is_univariate or given.batch.formulas.scalar_formulas()):
        raise InvalidInput(path, "must be a distribution of one number, and not of vectors")


def _scalar_formulas(part: Parametric) -> Univariate | None:
    found: Univariate | None = part.scalar_formulas() if isinstance(part, Formulas) else None
    return found


def _lifted_rule(whole: Lifted, number: int, rule: Rule) -> Rule:
    """One of the joint rules of a composition that has a vector among its inputs."""

    def on_numbers(at: Composed) -> Array:
        return 1.0 * list(at.joint_rules())[number].holds(*map(at.block.get, rule.names))

    def holds(*blocks: Array) -> Mask:
        with np.errstate(all="ignore"):
            return whole.bind(dict(zip(rule.names, blocks, strict=True))).apply(on_numbers) > 0

    return rule._replace(holds=holds) if whole.vector_sizes.keys() & rule.names else rule


class _Leaves(NamedTuple):
    """What a composition's arguments hold, by their paths with a final dot."""

    distributions: dict[str, Distribution]
    transforms: dict[str, Transform]
    tensors: dict[str, Tensor]


def _leaves(arguments: Mapping[str, Any]) -> _Leaves:
    leaves = _Leaves({}, {}, {})
    _collect(arguments.items(), "", leaves)
    return leaves


def _collect(fields: Iterable[tuple[Any, Any]], prefix: str, leaves: _Leaves) -> None:
    for key, node in fields:
        at = f"{prefix}{key}."
        if isinstance(node, Tensor):
            leaves.tensors[at] = node
        elif isinstance(node, (tuple, list)):
            _collect(zip(getattr(node, "_fields", count()), node, strict=False), at, leaves)
        elif isinstance(node, Distribution):
            leaves.distributions[at] = node
        else:
            leaves.transforms[at] = node
