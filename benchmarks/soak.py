"""Overloads a server on loopback with good, bad and abandoned requests, and reports how it held up.

It fails on a wrong answer, on any 5xx but 503, and on memory that grows or is not given back.
"""

import argparse
import http.client
import os
import random
import re
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import psutil

from benchmarks import traffic
from benchmarks.http import our_server
from variate.runtime.pool import available_cores

MB = 10**6
# Short, so that many stalled clients come and go.
STALL_SECONDS = 5
MOST_CLIENTS = 400
# For each good request.
UNUSUAL_SHARE, BAD_SHARE, ABANDONED_SHARE = 0.1, 0.25, 0.15
# Memory is judged only in a run long enough to reach a steady state.
STEADY_STATE_SECONDS, ALLOWED_GROWTH = 120, 1.1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    seconds = parser.parse_args().seconds
    os.environ["VARIATE_STALL_SECONDS"] = str(STALL_SECONDS)
    good, unusual = traffic.good(), traffic.unusual()
    kinds = [
        ([request.ask for request in good], 1),
        (unusual, UNUSUAL_SHARE),
        ([request.ask for request in traffic.bad()], BAD_SHARE),
        (traffic.abandoned(good[0], STALL_SECONDS), ABANDONED_SHARE),
    ]
    with our_server() as server, ProcessPoolExecutor(1, get_context("spawn")) as elsewhere:
        elsewhere.submit(probe, server, 0.1).result()
        for ask in unusual:
            # The first reply of each is decoded, which would hold up all the clients' threads.
            ask(server)
        rate = capacity(server, good, min(seconds / 5, 20))
        # From a process of its own, so that the load's threads do not add to its times.
        probing = elsewhere.submit(probe, server, seconds)
        cpu_before = cpu_seconds(server)
        outcomes = overload(server, kinds, 2 * rate, seconds)
        busy = (cpu_seconds(server) - cpu_before) / seconds
        latencies, memory, probed = probing.result()
        time.sleep(1)
        metrics = get(server, "/metrics").decode()
        peak, at_rest = server.memory("VmHWM"), server.memory("VmRSS")

    def total(pattern):
        return sum(map(float, re.findall(rf"^variate_{pattern} (\S+)$", metrics, re.MULTILINE)))

    faults = Counter({key: n for key, n in (outcomes + probed).items() if isinstance(key, tuple)})
    other_5xx = total(r'requests_total{.*status="5(?!03)\d\d"}')
    left_over = total("memory_reserved_bytes") + total("requests_in_progress")
    quarters = [np.median(part) for part in np.array_split(memory, 4)]
    rows = {
        "Duration": f"{seconds:.0f} s on {available_cores()} cores, which the clients share",
        "Capacity": f"{rate:.1f} large requests a second",
        "Offered": f"{2 * rate:.1f} a second, and {sum(share for _, share in kinds[1:]):.0%} "
        "more that are unusual, bad or abandoned",
        "Server's CPU": f"{busy:.2f} cores",
        "Answered, and right": f"{outcomes[200]:,} ({outcomes[200] / seconds:.1f} a second)",
        "Bad, and given their 4xx": f"{sum(outcomes[n] for n in range(400, 500)):,}",
        "Abandoned or stalled": f"{outcomes[traffic.LEFT]:,}",
        "503": f"{outcomes[503]:,} large requests, {probed[503]:,} small ones",
        "Other 5xx": f"{other_5xx:.0f}",
        "Wrong or broken answers": f"{faults.total()}",
        "Health": f"{spread(latencies['health'])} (target: 50 ms)",
        "Small request": f"{spread(latencies['small'])} (target: p99 under 100 ms)",
        "Resident memory, median of each quarter": ", ".join(f"{x / MB:.0f}" for x in quarters)
        + " MB",
        "Resident memory, peak and at rest": f"{peak / MB:.0f} and {at_rest / MB:.0f} MB",
        "Compiled loops": f"{total('compiled_loops_bytes') / MB:.0f} MB",
        "Still reserved or running at rest": f"{left_over:.0f}",
    }
    print("| Figure | Measured |\n|---|---|")
    print(*(f"| {name} | {figure} |" for name, figure in rows.items()), sep="\n")
    for fault, count in faults.most_common(10):
        print(count, "times:", *fault, file=sys.stderr)
    grew = seconds >= STEADY_STATE_SECONDS and quarters[3] > ALLOWED_GROWTH * quarters[1]
    sys.exit("The soak failed." if faults or other_5xx or left_over or grew else None)


def capacity(server, requests, seconds):
    """The requests a second that the server completes when it is kept busy but not crowded."""
    for request in requests:
        request.ask(server)

    def keep_asking(first):
        count = 0
        while time.perf_counter() < start + seconds:
            requests[(first + count) % len(requests)].ask(server)
            count += 1
        return count

    start = time.perf_counter()
    with ThreadPoolExecutor(clients := 2 * available_cores()) as pool:
        return sum(pool.map(keep_asking, range(clients))) / (time.perf_counter() - start)


def overload(server, kinds, rate, seconds):
    """Requests arrive at random and on time, whether or not the earlier ones have been answered."""
    chance, outcomes = random.Random(0), []
    groups, shares = zip(*kinds, strict=True)
    with ThreadPoolExecutor(MOST_CLIENTS) as pool:
        start = due = time.perf_counter()
        while (due := due + chance.expovariate(rate * sum(shares))) < start + seconds:
            time.sleep(max(due - time.perf_counter(), 0))
            (group,) = chance.choices(groups, shares)
            outcomes.append(pool.submit(outcome_of, chance.choice(group), server))
    return Counter(outcome.result() for outcome in outcomes)


def probe(server, seconds):
    """The times of health checks and of small requests, the server's memory, and the outcomes."""
    calls = {"health": partial(get, path="/health/ready"), "small": traffic.small().ask}
    latencies, memory, outcomes = {name: [] for name in calls}, [], Counter()
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for name, call in calls.items():
            time.sleep(0.02)
            start = time.perf_counter()
            outcomes[outcome_of(call, server)] += 1
            latencies[name].append(time.perf_counter() - start)
        memory.append(server.memory("VmRSS"))
    return latencies, memory, outcomes


def outcome_of(call, server):
    """What the call returns, or a tuple that describes its failure."""
    try:
        return call(server)
    except (traffic.Wrong, OSError, ValueError, http.client.HTTPException) as error:
        return type(error).__name__, str(error)


def get(server, path):
    with server.connect() as line, http.client.HTTPResponse(line) as reply:
        line.sendall(f"GET {path} HTTP/1.1\r\nHost: soak\r\n\r\n".encode())
        reply.begin()
        if reply.status != 200:
            raise traffic.Wrong(f"{path}: {reply.status}")
        return reply.read()


def cpu_seconds(server):
    return sum(psutil.Process(server.pid).cpu_times()[:2])


def spread(latencies):
    median, p99, worst = np.percentile(latencies, [50, 99, 100]) * 1e3
    return f"median {median:.1f} ms, p99 {p99:.1f} ms, worst {worst:.0f} ms of {len(latencies):,}"


if __name__ == "__main__":
    main()
