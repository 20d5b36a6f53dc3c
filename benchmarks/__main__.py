import argparse
import sys
import warnings

from benchmarks.report import as_markdown, report
from benchmarks.suites import (
    composed,
    divergence,
    fitting,
    gpu,
    library,
    over_arrow,
    over_json,
    risk,
    scale,
)

SUITES = {
    "small-json": over_json.small,
    "large-json": over_json.large,
    "tables": over_arrow.tables,
    "draws": over_arrow.draws,
    "library": library.first_families,
    "families": library.other_families,
    "composed": composed.compositions,
    "fits": fitting.fits,
    "likelihoods": fitting.likelihoods,
    "divergence": divergence.divergences,
    "risk": risk.tail_risks,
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
parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
parser.add_argument("--only", default="", help="words that a case's name must have")
parser.add_argument("--share", type=float, default=1, help="the share of cases to run, at random")
parser.add_argument("--worst", type=int, default=3, help="how many rows of each line to list")
arguments = parser.parse_args()

warnings.simplefilter("ignore")
rows = []
for suite in arguments.suites or SUITES:
    for row in (SUITES | GPU_SUITES)[suite](only=arguments.only, share=arguments.share):
        print(as_markdown(row), file=sys.stderr)
        rows.append(row)
print(report(rows, arguments.worst))
