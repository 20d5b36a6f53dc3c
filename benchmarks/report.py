"""The rows as Markdown, worst first."""

from statistics import geometric_mean

# Each line of the report: what it is measured against, and the least ratio that it should show.
LINES = {
    "small JSON": ("requests a second, against FastAPI with scipy (NumPy for draws)", 5),
    "small JSON p99": ("latency, against the same", 1),
    "library, 1": ("one element, against scipy.stats", 2),
    "library, 1,000": ("against the fastest of scipy, NumPy, torch and jax.jit", 1.5),
    "library, 10^6": ("a parameter set for each element, against the same", 2.5),
    "Arrow tables": ("60,000 to 10^6 rows, against the fastest of those behind FastAPI", 1.6),
    "Arrow values": ("10^6 rows, against moving the bytes alone", 1 / 1.4),
    "large JSON": ("against FastAPI with scipy (jax.jit for gradients)", 8),
    "library, shared": ("one parameter set, 10^5 to 10^7 elements, against the fastest peer", 2),
    "small gradients": ("requests a second, against FastAPI with jax.jit", 5),
    "small gradients p99": ("latency, against the same", 1),
    "large tables": ("10^6 to 10^7 rows, against the fastest peer behind FastAPI", 1.6),
    "Arrow draws": ("10^7, against the same", 2),
    "composed": ("truncated, transformed and mixed, against scipy or torch", 1),
    "closed fits": ("against scipy.stats, where it has a closed form", 1),
    "iterated fits": ("against the same, where it iterates", 5),
    "50-row fits": ("with standard errors, against its estimates alone", 1),
    "grouped fits": ("5,000 groups in 2 million shuffled rows, against a loop of its fits", 50),
    "likelihoods": ("with gradients, against the faster of torch and jax.jit", 2),
    "likelihood memory": ("the peak at a hundredth of the rows ÷ the peak", 0.5),
    "divergence": ("closed forms in process, against torch", 2),
    "vectors": ("3 to 300 variables, against the fastest of torch, scipy and jax.jit", 2),
    "GPU quantiles": ("gamma, beta and t, against our CPU path", 10),
    "GPU fits": ("the same three under cupy, against the same", 10),
    "GPU and torch": ("auto, against torch on CUDA, with the copies of both", 2),
    "GPU auto": ("just past its threshold, against numpy", 1 / 1.1),
    "GPU threshold": ("the one in force ÷ the size from which the GPU wins", 1),
    "streamed draws": ("allowed ÷ measured", 1),
    "table memory": ("1.5 × the body + 200 MB ÷ the peak", 1),
    "table time": ("a row's time at a tenth of the size ÷ at 1 GiB", 1),
}


def as_markdown(row):
    first = " and ".join(f"{1e3 * x:,.2f}" for x in row.first) + " ms" if row.first else ""
    return _table_row(row.line, row.case, row.ours, row.peer, f"{row.ratio:.2f}", first)


def report(rows, worst_shown):
    ranked = sorted(rows, key=lambda row: row.ratio / LINES[row.line][1])
    lines = {line: [row for row in ranked if row.line == line] for line in LINES}
    text = _head("Work", "Ratio", "Target", "Rows", "Geometric mean", "Worst", "Best", "First call")
    for line, (meaning, target) in LINES.items():
        if ratios := [row.ratio for row in lines[line]]:
            figures = f"**{geometric_mean(ratios):.2f}**", f"{ratios[0]:.2f}", f"{ratios[-1]:.2f}"
            firsts = [row.first[1] / row.first[0] for row in lines[line] if row.first]
            first = f"{geometric_mean(firsts):.2f}" if firsts else ""
            text.append(_table_row(line, meaning, f"{target:.2g}", len(ratios), *figures, first))
    text += ["", *_head("Work", "Case", "Variate", "Against", "Ratio", "First calls")]
    text += [as_markdown(row) for row in ranked if row in lines[row.line][:worst_shown]]
    return "\n".join(text)


def _head(*titles):
    return [_table_row(*titles), "|---" * len(titles) + "|"]


def _table_row(*cells):
    return f"| {' | '.join(map(str, cells))} |"
