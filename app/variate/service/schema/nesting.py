"""Limits the depth and size of a composed distribution, before its tensors are read."""

from typing import Any

from variate.service.schema.models import ComposedModel
from variate.service.settings import Limits


def count_parts(node: Any, limits: Limits) -> int:
    """How many families and transforms a distribution's model holds. Past a limit, it raises."""
    families, transforms = _counted(node, 1, limits)
    limits.check("max_components", families, "The count of components in a distribution")
    return families + transforms


def _counted(node: Any, depth: int, limits: Limits) -> tuple[int, int]:
    if not isinstance(node, ComposedModel):
        return 1, 0
    limits.check("max_nesting", depth, "The depth to which distributions are nested")
    fields = vars(node)
    steps = len(fields.get("transforms", ()))
    limits.check("max_transforms", steps, "The count of transforms in a list")
    parts = [fields["base"]] if "base" in fields else [c.distribution for c in fields["components"]]
    families, transforms = zip(*(_counted(part, depth + 1, limits) for part in parts), strict=True)
    return sum(families), sum(transforms) + steps
