"""Logs and counts the formulas that should have compiled, and did not."""

import logging

_LOG = logging.getLogger("variate")

count = 0


def note_failure(stage: str) -> None:
    """Call this while handling the exception."""
    global count  # noqa: PLW0603
    count += 1
    _LOG.exception("%s a formula failed, so NumPy computes it, more slowly", stage)
