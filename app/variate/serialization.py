"""Builds a distribution from its JSON form. The service builds its own here too."""

import inspect
import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from variate.composed.mixture import Component, Mixture
from variate.core.declaration import Declaration
from variate.core.hints import parameter_hint
from variate.distribution import Distribution
from variate.registry import DISTRIBUTIONS, TRANSFORMS, family_name, unknown_name
from variate.runtime.errors import InvalidInput, shortened

SPELLINGS = {"Infinity": math.inf, "-Infinity": -math.inf, "NaN": math.nan}


def from_dict(description: Mapping[str, Any], *, validate_args: bool | None = None) -> Distribution:
    """The distribution that the service would take `description` for: the inverse of `to_dict`.

    >>> print(from_dict({"family": "pareto", "scale": 1, "alpha": [2, 3]}).mean)
    [2.  1.5]
    """
    distribution: Distribution = _distribution(description, validate_args)
    return distribution


def _distribution(node: Any, validate_args: bool | None) -> Any:
    return _built(node, "family", "a family", DISTRIBUTIONS, validate_args)


def _transform(node: Any, validate_args: bool | None) -> Any:
    return _built(node, "type", "a transform", TRANSFORMS, validate_args)


def _component(node: Any, validate_args: bool | None) -> Component:
    return Component(**_arguments(Component, _as_object(node), Mixture.declaration, validate_args))


def _built(
    node: Any, tag: str, what: str, kinds: Mapping[str, Any], validate_args: bool | None
) -> Any:
    fields = _as_object(node)
    if (name := fields.pop(tag, None)) is None:
        raise InvalidInput((tag,), "is required")
    if not isinstance(name, str) or (kind := kinds.get(family_name(name))) is None:
        raise InvalidInput((tag,), unknown_name(name, what, kinds))
    arguments = _arguments(kind, fields, kind.declaration, validate_args)
    if issubclass(kind, Distribution):
        arguments["validate_args"] = validate_args
    return kind(**arguments)


def _arguments(
    kind: type, fields: dict[str, Any], declaration: Declaration, validate_args: bool | None
) -> dict[str, Any]:
    """The arguments of a constructor, from the fields of a JSON object."""
    required = _required_by_name(kind)
    arguments = {}
    for name, node in fields.items():
        if name not in required:
            hint = parameter_hint(str(name), required, declaration)
            raise InvalidInput((shortened(str(name)),), f"is not a field here: {hint}")
        # Generated clients write null for each field that they do not set.
        if node is None and _is_unset(name, fields, declaration, required[name]):
            continue
        try:
            arguments[name] = _argument(name, node, validate_args)
        except InvalidInput as error:
            raise error.under(name) from None
    for name, is_required in required.items():
        if is_required and name not in arguments:
            raise InvalidInput((name,), "is required")
    return arguments


def _is_unset(name: str, fields: dict[str, Any], declaration: Declaration, required: bool) -> bool:
    """Whether null leaves a field out. Otherwise it is a missing number."""
    if name in declaration.partners and not declaration.parameters[name].event_rank:
        return declaration.partners[name] in fields
    return not required


def _argument(name: str, node: Any, validate_args: bool | None) -> Any:
    if name in ("base", "distribution"):
        return _distribution(node, validate_args)
    if name not in _ITEM_READERS:
        return np.ma.masked if node is None else _numbers(node)
    if not isinstance(node, list | tuple):
        raise InvalidInput((), "must be a list")
    items = []
    for position, item in enumerate(node):
        try:
            items.append(_ITEM_READERS[name](item, validate_args))
        except InvalidInput as error:
            raise error.under(position) from None
    return items


def _as_object(node: Any) -> dict[str, Any]:
    if not isinstance(node, Mapping):
        raise InvalidInput((), "must be an object")
    return dict(node)


def _numbers(node: Any) -> Any:
    if isinstance(node, list):
        return [_numbers(item) for item in node]
    if isinstance(node, str) and node not in SPELLINGS:
        raise InvalidInput((), 'must hold numbers, null, "Infinity", "-Infinity" or "NaN"')
    return SPELLINGS[node] if isinstance(node, str) else node


@cache
def _required_by_name(kind: type) -> dict[str, bool]:
    """Each field of a kind's JSON form, and whether it must be given."""
    arguments = inspect.signature(kind).parameters
    return {k: p.default is p.empty for k, p in arguments.items() if k != "validate_args"}


_ITEM_READERS = {"transforms": _transform, "components": _component, "marginals": _distribution}
