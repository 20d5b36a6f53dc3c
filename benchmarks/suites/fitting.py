"""Fits against scipy.stats, and the likelihood's gradient against torch and jax.jit."""

import tracemalloc
from contextlib import suppress
from functools import partial
from itertools import product

import jax
import numpy as np
import torch
from scipy import stats

from benchmarks.cases import RNG, Case
from benchmarks.peers import with_jax, with_torch
from benchmarks.peers.with_scipy import EQUIVALENTS
from benchmarks.timing import OURS, Row, against_fastest, best_times
from variate import FAMILIES

# Those that scipy fits without iterating.
_CLOSED = {"exponential", "half_normal", "laplace", "log_normal", "normal", "pareto", "uniform"}
_CLOSED |= {"inverse_gaussian", "rayleigh"}
# Those that have no scale, which scipy must be told is 1.
_UNSCALED = {"beta", "chi2", "fisher_snedecor", "von_mises"}
_UNSCALED |= {"noncentral_chi2", "noncentral_f", "noncentral_t"}
_WARM_UP, _SMALL_SETS = 100, 9
_SIZES = (10**3, 10**6)
_CONTINUOUS = [name for name in EQUIVALENTS if not FAMILIES[name].discrete]
# Some of those for which scipy runs a general optimiser, and one for which it solves an equation.
_GROUPED = (
    "gamma",
    "weibull",
    "log_logistic",
    "cauchy",
    "student_t",
    "generalized_extreme_value",
    "generalized_pareto",
    "lomax",
)
_GROUPS, _GROUPS_TIMED, _GROUPED_ROWS = 5000, 20, 2 * 10**6
# Parameter sets and rows.
_GRIDS = ((1, 10**6), (100, 10**5), (3000, 3000))


def fits(only="", share=1.0):
    """Time the estimates alone, as scipy gives no more. A fit of lower likelihood is a loss."""
    for name, size in product(_CONTINUOUS, _SIZES):
        if not _is_chosen(label := f"{name} fit, {size:,}", only, share):
            continue
        family, peer, data, fixed, held = _contest(name, size)
        ours, theirs = partial(family.fit, data, fixed=fixed), partial(peer.fit, data, **held)
        shortfall = peer.logpdf(data, *theirs()).sum() - ours().log_likelihood
        line = "closed fits" if name in _CLOSED else "iterated fits"
        repeats = 20 if size < 10**4 else 1
        # A small job is compiled only after it has been used many times.
        _repeated(ours, _WARM_UP if repeats > 1 else 0)()
        times = best_times({OURS: _repeated(ours, repeats), "scipy": _repeated(theirs, repeats)})
        row = against_fastest(line, label, size * repeats, times)
        yield row._replace(ratio=1e-9) if shortfall > 1e-12 * size else row


def small_fits(only="", share=1.0):
    """Both fitters' times depend on the data, so each row is the median of several data sets."""
    for name in _CONTINUOUS:
        if _is_chosen(label := f"{name} fit with errors, 50", only, share):
            rows = [_small_fit(name, label, 0 if n else _WARM_UP) for n in range(_SMALL_SETS)]
            yield sorted(rows, key=lambda row: row.ratio)[_SMALL_SETS // 2]


def _small_fit(name, label, warm_up):
    family, peer, data, fixed, held = _contest(name, 50)
    # So few rows may have no maximum, which is a different thing to time.
    while family.fit([data], fixed=fixed).errors:
        family, peer, data, fixed, held = _contest(name, 50)
    ours, theirs = partial(_errors, family, data, fixed), partial(peer.fit, data, **held)
    _repeated(ours, warm_up)()
    return against_fastest("50-row fits", label, 1, best_times({OURS: ours, "scipy": theirs}))


def grouped_fits(only="", share=1.0):
    """Ours include the grouping and the standard errors. scipy's loop is timed on some groups."""
    keys = RNG.integers(_GROUPS, size=_GROUPED_ROWS)
    for name in _GROUPED:
        if not _is_chosen(label := f"{name} fit, {_GROUPS:,} groups", only, share):
            continue
        family, peer, data, fixed, held = _contest(name, _GROUPED_ROWS)
        some = [data[keys == key] for key in range(_GROUPS_TIMED)]
        times = best_times(
            {
                OURS: partial(family.fit, data, fixed=fixed, group_by=keys),
                "scipy": partial(_loop, peer, some, held),
            }
        )
        times["scipy"] *= _GROUPS / _GROUPS_TIMED
        yield against_fastest("grouped fits", label, _GROUPED_ROWS, times)


def _contest(name, size):
    """Both fitters, the data, and what each must hold so that they fit the same model."""
    family, peer = FAMILIES[name], getattr(stats, EQUIVALENTS[name][0])
    truth = family(**Case(name, "fit", False, False, size).filled().inputs)
    data = truth.sample(size, seed=int(RNG.integers(2**32)))
    fixed = {"loc": data.min()} if name == "generalized_pareto" else {}
    held = {"fscale": 1} if name in _UNSCALED else {}
    if fixed or family.formulas.bounds.lower == 0 or name in ("pareto", "noncentral_t"):
        held["floc"] = fixed.get("loc", 0)
    return family, peer, data, fixed, held


def _errors(family, data, fixed):
    return family.fit(data, fixed=fixed).standard_error


def _loop(peer, groups, held):
    return [peer.fit(data, **held) for data in groups]


def likelihoods(only="", share=1.0):
    for name, (sets, rows) in product(FAMILIES, _GRIDS):
        label = f"{name} log_likelihood/gradient, {sets:,} × {rows:,}"
        if not FAMILIES[name].parameters or not _is_chosen(label, only, share):
            continue
        case = _candidates(name, sets, rows)
        ours = _our_gradient(case)
        contenders = {OURS: partial(_our_gradient, case)}
        for peer, make in (("torch", _torch_gradient), ("jax", _jax_gradient)):
            with suppress(NotImplementedError, RuntimeError, ValueError, TypeError):
                contender = make(case)
                pairs = zip(ours, contender(), strict=True)
                if all(np.allclose(a, np.asarray(b), 1e-6, 1e-6) for a, b in pairs):
                    contenders[peer] = contender
        if len(contenders) > 1:
            yield against_fastest("likelihoods", label, sets * rows, best_times(contenders))
    if _is_chosen(label := "laplace memory, 1,000 × 1,000,000", only, 1):
        small, large = (_peak(_candidates("laplace", 1000, rows)) for rows in (10**4, 10**6))
        against = f"{small / 1e6:.1f} MB (a hundredth of the rows)"
        yield Row("likelihood memory", label, f"{large / 1e6:.1f} MB", against, small / large)


def _is_chosen(label, only, share):
    return all(word in label for word in only.split()) and RNG.random() < share


def _repeated(function, repeats):
    return lambda: [function() for _ in range(repeats)]


def _candidates(name, sets, rows):
    """Parameter sets near one another, and draws that all of them allow."""
    centre = Case(name, "fit", False, False, rows).filled()
    parameters = dict(centre.inputs)
    parameters |= {k: parameters[k] * RNG.uniform(0.99, 1.01, (sets, 1)) for k in centre.wrt}
    lower, upper, _ = FAMILIES[name](**parameters).support
    value = FAMILIES[name](**centre.inputs).sample(rows)
    if not FAMILIES[name].discrete:
        value = np.where((value > lower.max()) & (value < upper.min()), value, np.median(value))
    return Case(name, "log_prob", True, True, sets * rows, parameters | {"value": value})


def _free(case):
    return [name for name in case.wrt if name != "value"]


def _our_gradient(case):
    distribution = FAMILIES[case.family](**case.parameters)
    result, gradient = distribution.gradient("log_likelihood", case.inputs["value"])
    return [result, *(gradient[name] for name in _free(case))]


def _torch_gradient(case):
    family = getattr(torch.distributions, FAMILIES[case.family].__name__, None)
    inputs = {name: with_torch.native(x) for name, x in case.inputs.items()}
    value = inputs.pop("value")
    leaves = [inputs[name].requires_grad_() for name in _free(case)]

    def compute():
        result = family(**inputs, validate_args=False).log_prob(value).sum(-1)
        return [result.detach(), *torch.autograd.grad(result.sum(), leaves)]

    return compute


def _jax_gradient(case):
    formula, names = with_jax.formula_of(case), _free(case)
    inputs = {name: with_jax.native(x) for name, x in case.inputs.items()}

    @jax.jit
    def compute(inputs):
        def total(leaves):
            result = formula(**inputs | leaves).sum(-1)
            return result.sum(), result

        derivatives, result = jax.grad(total, has_aux=True)({name: inputs[name] for name in names})
        return [result, *(derivatives[name] for name in names)]

    return lambda: jax.block_until_ready(compute(inputs))


def _peak(case):
    _our_gradient(case)
    tracemalloc.start()
    _our_gradient(case)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak
