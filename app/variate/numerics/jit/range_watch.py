"""Notices when doubles were too narrow for a computation."""

from typing import Any, Self

import numpy as np


class RangeWatch:
    """A context that notes whether any operation overflowed or underflowed, and lets none warn.

    The processor's own flags tell that, so a block that stays in range pays nothing.
    """

    def __init__(self) -> None:
        self.exceeded = False

    def __enter__(self) -> Self:
        self._state = np.errstate(all="ignore", over="call", under="call", call=self._note)
        self._state.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._state.__exit__(*error)
        del self._state

    def _note(self, *_: object) -> None:
        self.exceeded = True
