"""The depth, size and event axes of a composed distribution, before any tensor is read."""

from typing import Any

from variate.composed.independent import COUNT
from variate.composed.stick_breaking import StickBreaking
from variate.registry import DISTRIBUTIONS
from variate.runtime.errors import InvalidInput
from variate.service.schema.models import ComposedModel, TensorField
from variate.service.settings import Limits

_MOST_AXES = 4


def count_parts(node: Any, limits: Limits) -> int:
    """How many families and transforms a distribution's model holds. Past a limit, it raises."""
    families, transforms = _counted(node, 1, limits)
    limits.check("max_components", families, "The count of components in a distribution")
    return families + transforms


def event_rank(node: Any) -> int:
    """How many axes one outcome of a distribution's model has."""
    inherits = "base" in vars(node) or "components" in vars(node)
    if not inherits:
        return DISTRIBUTIONS[node.family].formulas.event_rank
    return _new_axes(node) + event_rank(_parts(node)[0])


def mark_taken_axes(node: Any, taken: int = 0) -> None:
    """Tell each tensor field how many of its last batch axes are event axes of the whole."""
    holders = [(node, taken), *((x, taken) for x in vars(node).get("components", ()))]
    holders += [(x, taken + event_rank(node)) for x in vars(node).get("transforms", ())]
    for holder, count in holders:
        for field in vars(holder).values():
            if type(field) is TensorField:
                field.taken_axes = count
    if isinstance(node, ComposedModel):
        for part in _parts(node):
            mark_taken_axes(part, taken + _new_axes(node))


def _new_axes(node: Any) -> int:
    """How many of its base's batch axes a composition makes event axes."""
    if (field := vars(node).get(COUNT)) is not None:
        if type(field.sent) not in (int, float) or field.sent not in range(_MOST_AXES + 1):
            raise InvalidInput((COUNT,), f"must be one whole number from 0 to {_MOST_AXES}")
        return int(field.sent)
    kinds = {step.type for step in vars(node).get("transforms", ())}
    return int(StickBreaking.declaration.name in kinds and not event_rank(node.base))


def _parts(node: Any) -> list[Any]:
    fields = vars(node)
    if "components" in fields:
        return [component.distribution for component in fields["components"]]
    return [fields["base"]] if "base" in fields else list(fields["marginals"])


def _counted(node: Any, depth: int, limits: Limits) -> tuple[int, int]:
    if not isinstance(node, ComposedModel):
        return 1, 0
    limits.check("max_nesting", depth, "The depth to which distributions are nested")
    fields = vars(node)
    steps = len(fields.get("transforms", ()))
    limits.check("max_transforms", steps, "The count of transforms in a list")
    parts = _parts(node)
    families, transforms = zip(*(_counted(part, depth + 1, limits) for part in parts), strict=True)
    return sum(families), sum(transforms) + steps
