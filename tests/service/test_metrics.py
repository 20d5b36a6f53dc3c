from unittest.mock import MagicMock

from variate.numerics.jit import failures
from variate.service.observability.metrics import Metrics


def test_each_failed_compilation_is_counted_once(monkeypatch):
    monkeypatch.setattr(failures, "count", 0)
    metrics = Metrics(MagicMock())
    failures.note_failure("Compiling")
    metrics.update([])
    metrics.update([])
    assert b"variate_compilation_failures_total 1.0" in metrics.exposition()
