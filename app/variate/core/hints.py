"""The end of a message about an unknown name: ours for one of scipy's, and else the nearest."""

import re
from collections.abc import Collection, Mapping

from variate.core.equivalents import SCIPY_FAMILIES, SCIPY_FIELDS, SCIPY_OPERATIONS
from variate.runtime.errors import suggestion

_FAMILIES_BY_SCIPY_NAME = {theirs.name: ours for ours, theirs in SCIPY_FAMILIES.items()}


def family_hint(name: str, known: Collection[str]) -> str:
    ours = _FAMILIES_BY_SCIPY_NAME.get(name)
    if ours and ours in known:
        return f"did you mean {ours}? {_equivalence(ours)}"
    return suggestion(name.lower(), known)


def parameter_hint(name: str, known: Collection[str], family: str) -> str:
    """The whole equivalence comes along, since scipy's argument is often a function of ours."""
    if family not in SCIPY_FAMILIES or name not in SCIPY_FAMILIES[family].arguments:
        return suggestion(name, known)
    words = re.findall(r"\w+", SCIPY_FAMILIES[family].arguments[name])
    meant = [word for word in words if word in known]
    hint = f"did you mean {meant[0]}?" if meant else f"the choices are {', '.join(known)}."
    return f"{hint} {_equivalence(family)}"


def operation_hint(name: str, known: Collection[str]) -> str:
    return _translation(name, known, SCIPY_OPERATIONS)


def field_hint(name: str, known: Collection[str]) -> str:
    return _translation(name, known, SCIPY_FIELDS)


def path_hint(path: str, known: Collection[str]) -> str:
    ours = "/".join(SCIPY_OPERATIONS.get(part, part) for part in path.split("/"))
    return f"did you mean {ours}?" if ours in known else suggestion(path, known)


def _translation(name: str, known: Collection[str], ours: Mapping[str, str]) -> str:
    if ours.get(name) in known:
        return f"did you mean {ours[name]}? That is scipy's {name}"
    return suggestion(name, known)


def _equivalence(family: str) -> str:
    return f"Our {family} is scipy's {SCIPY_FAMILIES[family]}"
