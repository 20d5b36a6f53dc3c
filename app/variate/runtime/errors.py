"""The errors for input that is invalid, unreadable or too large."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

Path = tuple[str | int, ...]

_MAX_QUOTE_LENGTH = 60


class Fault(NamedTuple):
    """One thing that is wrong, and where it is in the input."""

    path: Path
    detail: str

    def __str__(self) -> str:
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path)
        return f"{place.removeprefix('.')} {self.detail}".lstrip()


class InvalidInput(ValueError):
    """The input can be parsed, but is not valid."""

    def __init__(self, path: Path, detail: str, others: Iterable[Fault] = ()) -> None:
        self.faults = [Fault(path, detail), *others]
        super().__init__(path, detail, self.faults[1:])

    def __str__(self) -> str:
        return "; ".join(map(str, self.faults))

    def under(self, *prefix: str | int) -> "InvalidInput":
        """The same faults, as seen from the object that holds this input."""
        first, *others = (Fault(prefix + path, detail) for path, detail in self.faults)
        return InvalidInput(*first, others)


class Unreadable(ValueError):
    """The bytes are not complete JSON or Arrow."""


class TooLarge(ValueError):
    """The input is past a limit, so that no retry can help."""

    def __init__(self, what: str, limit: int, setting: str) -> None:
        super().__init__(f"{what} is over the limit of {limit:,} (VARIATE_{setting.upper()})")


def shortened(text: str) -> str:
    """A caller's text, cut to a length that is safe to repeat."""
    return text if len(text) <= _MAX_QUOTE_LENGTH else text[:_MAX_QUOTE_LENGTH] + "…"


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known ones, or else a few of all."""
    names = list(known)
    if nearest := get_close_matches(shortened(name), names):
        return f"did you mean {' or '.join(map(shortened, nearest))}?"
    listed = ", ".join(map(shortened, names[:20])) + (", …" if len(names) > 20 else "")
    return f"the choices are {listed}" if names else "there is none to choose"
