"""Hints that end a message about an unknown name: our name for scipy's, or else the nearest."""

import re
from collections.abc import Collection, Mapping

from variate.core.declaration import Declaration
from variate.core.equivalents import SCIPY_FIELDS, SCIPY_OPERATIONS
from variate.runtime.errors import suggestion


def family_hint(name: str, known: Collection[Declaration]) -> str:
    for family in known:
        if family.scipy and family.scipy.name == name:
            return f"did you mean {family.name}? {_equivalence(family)}"
    return suggestion(name.lower(), [family.name for family in known])


def parameter_hint(name: str, known: Collection[str], family: Declaration) -> str:
    """Includes the whole equivalence, because scipy's argument is often a function of ours."""
    if not family.scipy or name not in family.scipy.arguments:
        return suggestion(name, known)
    words = re.findall(r"\w+", family.scipy.arguments[name])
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


def _equivalence(family: Declaration) -> str:
    return f"Our {family.name} is scipy's {family.scipy}"
