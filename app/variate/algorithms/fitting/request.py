"""Checks what a caller asks of a fit, and turns that into a template and options."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

import numpy as np

from variate.algorithms.fitting.template import Input, Template, inputs_of
from variate.core.batch import Batch
from variate.core.formulas import Formulas
from variate.core.hints import parameter_hint
from variate.core.univariate import Univariate
from variate.runtime.conversion import as_tensor
from variate.runtime.errors import InvalidInput, Path, shortened, suggestion
from variate.runtime.tiles import Tile

Bounds = Mapping[str, Sequence[float | None]]

MOST_QUANTILES = 100
MOST_FREE = 64


class Options(NamedTuple):
    """What is wanted beyond the estimates and their standard errors."""

    confidence: float | None = None
    quantiles: tuple[float, ...] | None = None
    diagnostics: bool = False

    @classmethod
    def checked(cls, confidence: Any, quantiles: Any, diagnostics: Any) -> "Options":
        if confidence is not None:
            confidence = _levels("confidence", confidence, rank=0)[0]
        if quantiles is not None:
            quantiles = _levels("quantiles", quantiles, rank=1)
        return cls(confidence, quantiles, bool(diagnostics))


def family_template(
    family: type[Formulas], fixed: Collection[str], bounds: Bounds | None
) -> Template:
    if not issubclass(family, Univariate) or family.is_composed or "fit" not in family.operations:
        detail = "must be a plain family of one number. For a composition, give `start`"
        raise InvalidInput(("family",), detail)
    template = template_of(family, tuple(fixed), tuple(bounds or ()))
    if not bounds:
        return template
    return Template(template.formulas, template.free, _checked_bounds(template, bounds))


@lru_cache(256)
def template_of(
    family: type[Univariate], fixed: tuple[str, ...], named: tuple[str, ...]
) -> Template:
    """Of two forms of a parameter, this has the first, unless the other is fixed or named."""
    declaration = family.declaration
    for name in fixed:
        if name not in declaration.parameters:
            hint = parameter_hint(name, declaration.parameters, declaration)
            detail = f"is not a parameter of the family: {hint}"
            raise InvalidInput(("fixed", shortened(name)), detail)
    unused = set()
    for first, second in declaration.alternatives:
        if first in fixed and second in fixed:
            raise InvalidInput(("fixed",), f"may have only one of {first} and {second}")
        unused.add(first if first not in fixed and second in fixed + named else second)
    block = {k: np.float64(p.example) for k, p in declaration.parameters.items() if k not in unused}
    free = [name for name in block if name not in fixed]
    whole = [name for name, each in declaration.parameters.items() if each.constraint.integer]
    if len(whole) < len(declaration.parameters):
        for name in set(whole) & set(free):
            detail = (
                "is required: a whole number must be fixed, unless all the parameters are whole"
            )
            raise InvalidInput(("fixed", name), detail)
    return Template(family(**block), free)


def start_template(
    start: Batch[Any], free: Sequence[str] | None, fixed: Mapping[str, Any], bounds: Bounds | None
) -> Template:
    if not isinstance(start.formulas, Univariate):
        raise InvalidInput(("start",), "must be a distribution of one number")
    block = {}
    for path, tensor in start.inputs.items():
        number, missing = tensor.read(Tile((), (), 0, 1)) if not tensor.shape else (None, True)
        if missing:
            detail = "must be one number. What differs by row belongs in `fixed`"
            raise InvalidInput(("start", *path.split(".")), detail)
        block[path] = np.float64(number)
    for rule in start.unchecked:
        if not rule.holds(*map(block.get, rule.names)):
            raise InvalidInput(("start", *rule.names[0].split(".")), rule.demand)
    formulas = start.formulas.bind(block)
    inputs = inputs_of(formulas)
    for path in fixed:
        _require_path(("fixed", shortened(path)), path, inputs)
    smooth = formulas.differentiable()
    if free is None:
        free = [p for p in smooth if p not in fixed and _is_free_by_default(inputs[p], block[p])]
    free = [free] if isinstance(free, str) else free
    for position, path in enumerate(free):
        _require_path(("free", position), path, inputs)
        if path in fixed:
            raise InvalidInput(("free", position), f"names {path!r}, which is also in fixed")
        if path not in smooth or not np.isfinite(block[path]):
            raise InvalidInput(
                ("free", position), f"names {path!r}, which is an integer or infinite"
            )
    free = [path for path in inputs if path in free]
    if len(free) > MOST_FREE:
        raise InvalidInput(("free",), f"has {len(free)} parameters, and a fit takes {MOST_FREE}")

    pinned: dict[str, float] = {}
    for paths in Template(formulas, free).shares:
        loose = [path for path in paths if path not in fixed]
        if not loose:
            continue
        own = {path: _share(path, fixed[path]) for path in paths if path in fixed}
        if not (room := 1 - sum(own.values())) > 0:
            detail = "is a share of 1, and the fixed shares must leave some for the other weights"
            raise InvalidInput(("fixed", min(own)), detail)
        total = sum(block[path] for path in loose)
        block |= {
            k: np.float64(room * block[k] / total if total else room / len(loose)) for k in loose
        }
        block |= {path: np.float64(x) for path, x in own.items()}
        if len(loose) == 1:
            free = [path for path in free if path not in loose]
        pinned |= own
        is_limited = own or any((bounds or {}).get(path) is not None for path in paths)
        if is_limited and 0 < len(set(loose) - set(free)) < len(loose):
            detail = "must have every other weight of a mixture that has a fixed or bounded one"
            raise InvalidInput(("free",), detail)
    formulas = formulas.bind(block)
    checked = _checked_bounds(Template(formulas, free), bounds or {})
    template = Template(formulas, free, checked, has_start=True, pinned=pinned)
    for axes, room, lower, upper in template.constrained:
        if not lower.clip(0).sum() < room < upper.sum():
            path = next(free[axis] for axis in axes if free[axis] in checked)
            detail = f"and the other weights' bounds must let their shares add up to {room:g}"
            raise InvalidInput(("bounds", path), detail)
    return template


def _share(path: str, numbers: Any) -> float:
    """A weight that is fixed while others of its mixture are not."""
    try:
        tensor = as_tensor(path, numbers)
    except InvalidInput as error:
        raise error.under("fixed") from None
    if tensor.size == 1:
        number, missing = tensor.read(Tile(tensor.shape, (), 0, 1))
        if not np.any(missing) and 0 <= (share := float(np.ravel(number)[0])) <= 1:
            return share
    detail = "must be one number from 0 to 1, its share, unless all the mixture's weights are fixed"
    raise InvalidInput(("fixed", path), detail)


def _is_free_by_default(each: Input, start: float) -> bool:
    """A family's parameter that starts on an end of its range is meant as a point mass there."""
    if each.parameter.is_share:
        return True
    return each.is_of_family and start not in each.parameter.constraint.bijection.ends


def _require_path(place: Path, path: str, inputs: Collection[str]) -> None:
    if path not in inputs:
        hint = suggestion(str(path), inputs)
        raise InvalidInput(place, f"names {shortened(str(path))!r}, which start lacks: {hint}")


def _checked_bounds(template: Template, bounds: Bounds) -> dict[str, tuple[float, float]]:
    checked = {}
    for path, pair in bounds.items():
        place = "bounds", shortened(path)
        if pair is None:
            continue
        if path not in template.free:
            raise InvalidInput(place, f"is not a free parameter: {suggestion(path, template.free)}")
        try:
            lower, upper = (
                end if x is None else float(x) for x, end in zip(pair, (-inf, inf), strict=True)
            )
        except (TypeError, ValueError):
            raise InvalidInput(place, "must be two numbers, a lower and an upper bound") from None
        parameter = template.inputs[path].parameter
        low, high = (0.0, 1.0) if parameter.is_share else parameter.constraint.bijection.ends
        if lower >= upper:
            raise InvalidInput(place, f"must rise. To hold {path}, give it in `fixed`")
        if not max(lower, low) < min(upper, high):
            demand = "is a share of 1" if parameter.is_share else parameter.constraint.demand
            detail = f"must leave some room: {path} {demand}"
            raise InvalidInput(place, detail)
        if parameter.constraint.integer:
            lower, upper = np.ceil(lower), np.floor(upper)
            if lower > upper:
                raise InvalidInput(place, "must have a whole number between its ends")
        # A bound at or past an end of the range is no bound.
        checked[path] = lower if lower > low else -inf, upper if upper < high else inf
    return checked


def _levels(name: str, numbers: Any, rank: int) -> tuple[float, ...]:
    tensor = as_tensor(name, numbers)
    if len(tensor.shape) != rank or tensor.size > MOST_QUANTILES:
        what = f"a list of at most {MOST_QUANTILES} numbers" if rank else "one number"
        raise InvalidInput((name,), f"must be {what}")
    levels = np.ravel(tensor.read(Tile(tensor.shape, (), 0, tensor.size))[0]).tolist()
    for position, level in enumerate(levels):
        if not 0 < level < 1:
            place = (name, position) if rank else (name,)
            raise InvalidInput(place, "must be greater than 0 and less than 1, such as 0.95")
    return tuple(levels)
