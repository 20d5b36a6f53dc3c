"""Prometheus metrics. Several workers share them through files in PROMETHEUS_MULTIPROC_DIR."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import psutil
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)

from variate.numerics.jit import failures
from variate.numerics.jit.loops import loop_bytes
from variate.service.observability.record import RequestRecord
from variate.service.scheduling.admission import Admission

_BUCKETS = (1e-4, 2.5e-4, 1e-3, 2.5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60)
_REFUSALS = {
    401: "unauthorized",
    408: "stalled",
    413: "too_large",
    503: "overload",
    504: "deadline",
}


class _BulkHistogram(Histogram):
    def observe_all(self, amounts: list[float]) -> None:
        """As `observe` of each, but with one update for each bucket."""
        amounts.sort()
        self._sum.inc(sum(amounts))
        below = 0
        for bucket, bound in zip(self._buckets, self._upper_bounds, strict=True):
            bucket.inc((up_to := bisect_right(amounts, bound)) - below)
            below = up_to


class Metrics:
    def __init__(self, admission: Admission) -> None:
        self.directory = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
        self._admission = admission
        self._registry = CollectorRegistry()
        self._requests = self._counter("requests", "Requests that have ended.", "route", "status")
        self._elements = self._counter("elements", "Elements of results that were sent.", "route")
        self._refusals = self._counter("refusals", "Requests that were turned away.", "reason")
        self.lost_lines = self._counter("log_lines_lost", "Log lines that nobody read in time.")
        self._compile_failures = self._counter(
            "compilation_failures", "Formulas that failed to compile, and run on NumPy instead."
        )
        self._failures_counted = 0
        self._latency = _BulkHistogram(
            "variate_request_duration_seconds",
            "From a request's head to the end of its reply.",
            ["route"],
            registry=self._registry,
            buckets=_BUCKETS,
        )
        self.in_progress = self._gauge("requests_in_progress", "Operations, queued ones included.")
        self._queued = self._gauge("queue_length", "Requests that wait for room.")
        self._memory = self._gauge("memory_reserved_bytes", "Memory reserved for requests.")
        self._unreserved = self._gauge(
            "memory_unreserved_bytes", "Memory that long computations take beyond that."
        )
        self._loops = self._gauge("compiled_loops_bytes", "Memory that compiled loops take.")
        budget = self._gauge("memory_budget_bytes", "Memory that may be reserved for requests.")
        budget.set(admission.memory_budget)
        for reason in _REFUSALS.values():
            self._refusals.labels(reason)

    def update(self, records: Sequence[RequestRecord]) -> None:
        self._queued.set(self._admission.queued)
        self._memory.set(self._admission.memory)
        failed = failures.count
        self._compile_failures.inc(failed - self._failures_counted)
        self._failures_counted = failed
        self._unreserved.set(self._admission.unreserved_memory)
        self._loops.set(loop_bytes())
        groups = defaultdict(list)
        for record in records:
            groups[record.route, record.status].append(record)
        for (route, status), group in groups.items():
            self._requests.labels(route, status).inc(len(group))
            self._latency.labels(route).observe_all([record.seconds for record in group])
            if status in _REFUSALS:
                self._refusals.labels(_REFUSALS[status]).inc(len(group))
            elif status == 200 and (elements := sum(record.elements for record in group)):
                self._elements.labels(route).inc(elements)

    def exposition(self) -> bytes:
        if not self.directory:
            return generate_latest(self._registry)
        # A worker that was killed has left its gauges behind. Its counters stay in the sums.
        for file in Path(self.directory).glob("gauge_live*.db"):
            if not psutil.pid_exists(pid := int(file.stem.rpartition("_")[2])):
                multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
        return generate_latest(multiprocess.MultiProcessCollector(None))  # type: ignore[no-untyped-call]

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"variate_{name}", meaning, labels, registry=self._registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(
            f"variate_{name}", meaning, registry=self._registry, multiprocess_mode="livesum"
        )
