"""The rows as Markdown, worst first."""

from statistics import geometric_mean

# Each line of the report: what it is measured against, and the least ratio that it should show.
LINES = {
    "small JSON": ("requests a second, against the usual service", 4),
    "small JSON p99": ("latency, against the same", 1),
    "large JSON": ("against the same", 5),
    "Arrow tables": ("against the fastest peer behind FastAPI", 1.6),
    "Arrow draws": ("10^7, against the same", 2),
    "Arrow values": ("against moving the bytes alone", 1 / 1.3),
    "library": ("Pareto and Laplace, against the fastest peer", 2),
    "families": ("the others in process, against the same", 2),
    "composed": ("truncated, transformed and mixed, against scipy or torch", 1),
    "closed fits": ("against scipy.stats, where it has a closed form", 1),
    "iterated fits": ("against the same, where it iterates", 5),
    "likelihoods": ("with gradients, against the faster of torch and jax.jit", 2),
    "likelihood memory": ("the peak at a hundredth of the rows ÷ the peak", 0.5),
    "divergence": ("closed forms in process, against torch", 2),
    "GPU quantiles": ("gamma, beta and t, against our CPU path", 10),
    "GPU fits": ("the same three under cupy, against the same", 10),
    "GPU and torch": ("auto, against torch on CUDA, with the copies of both", 2),
    "GPU auto": ("just past its threshold, against numpy", 1 / 1.1),
    "GPU threshold": ("the one in force ÷ the size from which the GPU wins", 1),
    "tail risk": ("in process, against SciPy's quadrature", 2),
    "streamed draws": ("allowed ÷ measured", 1),
    "table memory": ("1.5 × the body + 200 MB ÷ the peak", 1),
    "table time": ("a row's time at a tenth of the size ÷ at 1 GiB", 1),
}


def as_markdown(row):
    return f"| {row.line} | {row.case} | {row.ours} | {row.peer} | {row.ratio:.2f} |"


def report(rows, worst_shown):
    ranked = sorted(rows, key=lambda row: row.ratio / LINES[row.line][1])
    lines = {line: [row for row in ranked if row.line == line] for line in LINES}
    text = ["| Work | Ratio | Target | Rows | Geometric mean | Worst | Best |", "|---" * 7 + "|"]
    for line, (meaning, target) in LINES.items():
        if ratios := [row.ratio for row in lines[line]]:
            figures = f"**{geometric_mean(ratios):.2f}** | {ratios[0]:.2f} | {ratios[-1]:.2f}"
            text.append(f"| {line} | {meaning} | {target:.2g} | {len(ratios)} | {figures} |")
    text += ["", "| Work | Case | Variate | Against | Ratio |", "|---" * 5 + "|"]
    text += [as_markdown(row) for row in ranked if row in lines[row.line][:worst_shown]]
    return "\n".join(text)
