"""Memory and time at the largest sizes, each on a fresh server. The ratio is allowed ÷ measured."""

import time

from benchmarks.cases import Case
from benchmarks.http import our_server
from benchmarks.suites.over_arrow import our_call
from benchmarks.timing import OURS, Row, best_times

MB = 10**6
# Three columns of these come to just under the default limit of 1 GiB.
_MOST_ROWS = 44_000_000


def streamed_draws(**_):
    with our_server() as server:
        server.post(*our_call(Case("pareto", "sample", False, False, 10).filled()))
        start = time.perf_counter()
        server.post(*our_call(Case("pareto", "sample", False, False, 10**9).filled()), keep=False)
        first_byte = (server.first_byte_at - start) * 1e3
        peak = server.memory("VmHWM") / MB
    yield Row(
        "streamed draws", "first byte of 10^9", f"{first_byte:.0f} ms", "50 ms", 50 / first_byte
    )
    yield Row("streamed draws", "peak resident", f"{peak:.0f} MB", "300 MB", 300 / peak)


def largest_tables(**_):
    large, small = (Case("laplace", "cdf", True, True, _MOST_ROWS // n).filled() for n in (1, 10))
    for batch_rows in (None, 65_536, 1000):
        for compression in (None, "lz4"):
            label = f"1 GiB, {compression or 'plain'}, batches of {batch_rows or _MOST_ROWS:,}"
            with our_server() as server:
                costs = [
                    _cost_of_a_row(server, case, batch_rows, compression) for case in (small, large)
                ]
                peak = server.memory("VmHWM") / MB
            allowed = 1.5 * 24 * _MOST_ROWS / MB + 200
            yield Row(
                "table memory", label, f"{peak:,.0f} MB", f"{allowed:,.0f} MB", allowed / peak
            )
            tenth = f"{costs[0]:.1f} ns (a tenth of the rows)"
            yield Row("table time", label, f"{costs[1]:.1f} ns", tenth, costs[0] / costs[1])


def _cost_of_a_row(server, case, *layout):
    call = our_call(case, *layout)
    return best_times({OURS: lambda: server.post(*call, keep=False)})[OURS] / case.size * 1e9
