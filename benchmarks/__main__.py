import argparse
import sys
import time
import warnings
from contextlib import closing

from benchmarks.cases import reseed
from benchmarks.report import as_markdown, report
from benchmarks.suites import (
    composed,
    divergence,
    fitting,
    gpu,
    library,
    over_arrow,
    over_json,
    scale,
    vectors,
)

# The figures that the README quotes, each suite with its share of a limited time.
HEADLINE = {
    "library-1": (library.one_element, 0.04),
    "library-1000": (library.thousand, 0.12),
    "library-million": (library.million, 0.22),
    "small-json": (over_json.small, 0.22),
    "large-json": (over_json.large, 0.18),
    "tables": (over_arrow.tables, 0.14),
    "values": (over_arrow.values, 0.08),
}
SUITES = {
    **{name: suite for name, (suite, _) in HEADLINE.items()},
    "library-shared": library.shared_parameters,
    "json-gradients": over_json.small_gradients,
    "large-tables": over_arrow.large_tables,
    "draws": over_arrow.draws,
    "composed": composed.compositions,
    "fits": fitting.fits,
    "small-fits": fitting.small_fits,
    "grouped-fits": fitting.grouped_fits,
    "likelihoods": fitting.likelihoods,
    "divergence": divergence.divergences,
    "vectors": vectors.vectors,
    "stream": scale.streamed_draws,
    "memory": scale.largest_tables,
}
# These need a GPU, and run only when they are named.
GPU_SUITES = {
    "gpu": gpu.against_cpu,
    "gpu-torch": gpu.against_torch,
    "gpu-auto": gpu.auto,
    "gpu-threshold": gpu.threshold,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument(
    "suites", nargs="*", help=f"headline, or any of {', '.join(SUITES)}; by default all"
)
parser.add_argument("--only", default="", help="words that a case's name must have")
parser.add_argument("--share", type=float, default=1, help="the share of cases to run, at random")
parser.add_argument("--seed", type=int, default=0, help="fixes the cases and their numbers")
parser.add_argument("--minutes", type=float, default=float("inf"), help="the time for all suites")
parser.add_argument("--worst", type=int, default=3, help="how many rows of each line to list")
arguments = parser.parse_args()

warnings.simplefilter("ignore")
names = list(HEADLINE) if arguments.suites == ["headline"] else arguments.suites or list(SUITES)
weights = [HEADLINE[name][1] if name in HEADLINE else 0.1 for name in names]
rows, end = [], time.monotonic() + 60 * arguments.minutes
for number, name in enumerate(names):
    now = time.monotonic()
    stop = now + (end - now) * weights[number] / sum(weights[number:])
    reseed(arguments.seed, *name.encode())
    with closing((SUITES | GPU_SUITES)[name](only=arguments.only, share=arguments.share)) as suite:
        for row in suite:
            print(as_markdown(row), file=sys.stderr)
            rows.append(row)
            if time.monotonic() > stop:
                break
print(report(rows, arguments.worst))
