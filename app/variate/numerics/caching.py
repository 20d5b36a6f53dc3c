"""Two caches that take no lock, so that one slow computation never holds up another thread."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_MOST_ENTRIES = 512


class lazy_property(Generic[Value]):
    """`functools.cached_property` without the lock that all instances share before Python 3.12."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self._function = function
        self.__doc__ = function.__doc__

    def __get__(self, instance: Any, owner: type) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._function.__name__] = self._function(instance)
        return value


class BoundedCache(dict[Key, Value]):
    """A dict that empties itself when it is full."""

    def __setitem__(self, key: Key, value: Value) -> None:
        # Clearing is atomic, whereas evicting the oldest entry would need a lock on every use.
        if len(self) >= _MOST_ENTRIES:
            self.clear()
        super().__setitem__(key, value)
