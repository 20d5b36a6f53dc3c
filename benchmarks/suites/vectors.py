"""The families of vectors in process, against the fastest of torch, scipy and jax.jit.

Each contender builds its distribution and computes. Only ours validates its parameters.
"""

import math
from functools import partial
from itertools import product

import jax
import numpy as np
import torch
from jax.scipy import special as jax_special
from jax.scipy import stats as jax_stats
from scipy import special, stats

import variate
from benchmarks.cases import RNG
from benchmarks.timing import OURS, against_fastest, best_times, warm_up
from variate import MULTIVARIATE_FAMILIES

jax.config.update("jax_enable_x64", True)

_IN_JAX = ("multivariate_normal", "dirichlet", "categorical", "multinomial", "independent")
_ELLIPTICAL = ("multivariate_normal", "multivariate_student_t")
_OF_MATRICES = ("wishart", "lkj_cholesky")
# No peer has a copula.
_FAMILIES = (*MULTIVARIATE_FAMILIES, "independent")
# How many numbers the largest array of a case has.
_NUMBERS = 1_800_000
_TRIALS = 100
# Enough for the formulas of a shared parameter to be compiled too.
_WARM_UP_CALLS = 25


def vectors(only, share):
    for label, rows, case in cases(only, share):
        calls = {OURS: _ours(*case), "torch": _torch(*case), "scipy": _scipy(*case)}
        calls = {name: call for name, call in (calls | {"jax": _jax(*case)}).items() if call}
        found = {name: call() for name, call in calls.items()}
        if "sample" not in label:
            for theirs in found.values():
                np.testing.assert_allclose(found[OURS][0], theirs[0], 1e-7, 1e-9)
        if len(calls) > 1:
            warm_up(calls[OURS], _WARM_UP_CALLS)
            yield against_fastest("vectors", label, rows, best_times(calls))


def cases(only, share):
    kinds = product(
        _FAMILIES, (3, 30, 300), ("shared", "per row"), ("log_prob", "sample", "backward")
    )
    for family, size, layout, operation in kinds:
        label = f"{family} {operation}, d={size}, {layout}"
        if all(word in label for word in only.split()) and RNG.random() < share:
            rows = _NUMBERS // _width(family, size, layout == "shared")
            batch, shape = ((), (rows,)) if layout == "shared" else ((rows,), ())
            parameters = _parameters(family, size, batch)
            value = _built(variate, family, parameters, size).sample(shape, seed=0)
            yield label, rows, (family, operation, parameters, value, shape)


def _width(family, size, is_shared):
    """How many numbers each row has in the largest array."""
    if family in _OF_MATRICES or (family in _ELLIPTICAL and not is_shared):
        return size * size
    if family == "low_rank_multivariate_normal" and not is_shared:
        return size * _rank(size)
    return 1 if family == "categorical" and is_shared else size


def _rank(size):
    return math.isqrt(size)


def _parameters(family, size, batch):
    def matrices():
        factor = RNG.normal(size=(*batch, size, size))
        return factor @ factor.mT / size + np.eye(size)

    def between(low, high, *event):
        return np.asarray(RNG.uniform(low, high, (*batch, *event)))

    vector = RNG.normal(size=(*batch, size))
    match family:
        case "dirichlet" | "dirichlet_multinomial":
            return {"concentration": between(0.8, 5, size)}
        case "relaxed_one_hot_categorical":
            return {"temperature": np.asarray(0.7), "logits": vector}
        case "multivariate_normal":
            return {"loc": vector, "covariance_matrix": matrices()}
        case "multivariate_student_t":
            return {"df": between(3, 10), "loc": vector, "scale_matrix": matrices()}
        case "low_rank_multivariate_normal":
            factor = between(-1, 1, size, _rank(size))
            return {"loc": vector, "cov_factor": factor, "cov_diag": between(0.5, 2, size)}
        case "wishart":
            return {"df": between(size + 2, 2 * size + 2), "covariance_matrix": matrices()}
        case "lkj_cholesky":
            return {"concentration": between(1, 4)}
        case "independent":
            return {"loc": vector, "scale": between(0.5, 2, size)}
    return {"logits": vector}


def _built(library, family, parameters, size, **options):
    """Ours or torch's, whose names agree."""
    if family == "independent":
        return library.Independent(library.Normal(**parameters, **options), 1, **options)
    whole = {"total_count": _TRIALS} if family.endswith("multinomial") else {}
    whole |= {"dim": size} if family == "lkj_cholesky" else {}
    kind = getattr(library, MULTIVARIATE_FAMILIES[family].__name__)
    return kind(**parameters, **whole, **options)


def _ours(family, operation, parameters, value, shape):
    wrt = ["base." * (family == "independent") + name for name in parameters]

    def call():
        distribution = _built(variate, family, parameters, value.shape[-1])
        if operation == "sample":
            return distribution.sample(shape, seed=1)
        if operation == "log_prob":
            return [distribution.log_prob(value)]
        return distribution.gradient("log_prob", value, wrt=wrt, cotangent=1)

    return call


def _torch(family, operation, parameters, value, shape):
    if family != "independent" and not MULTIVARIATE_FAMILIES[family].in_torch:
        return None
    points = torch.from_numpy(value).to(torch.int64 if family == "categorical" else torch.float64)

    def call():
        is_backward = operation == "backward"
        leaves = {k: torch.from_numpy(x).requires_grad_(is_backward) for k, x in parameters.items()}
        built = _built(torch.distributions, family, leaves, value.shape[-1], validate_args=False)
        if operation == "sample":
            return built.sample(shape)
        result = built.log_prob(points)
        return result.detach(), is_backward and torch.autograd.grad(
            result.sum(), list(leaves.values())
        )

    return call


def _scipy(family, operation, parameters, value, shape):
    """scipy has no gradients, and but for one family takes one set of parameters."""
    if family == "dirichlet_multinomial" and operation == "log_prob":
        return lambda: [stats.dirichlet_multinomial.logpmf(value, *parameters.values(), _TRIALS)]
    if operation == "backward" or not shape or family not in _IN_SCIPY:
        return None

    def call():
        frozen = _IN_SCIPY[family](*parameters.values())
        if operation == "sample":
            return frozen.rvs(shape[0], random_state=RNG)
        if family == "multinomial":
            return [frozen.logpmf(value)]
        return [frozen.logpdf(value if family in _ELLIPTICAL else value.T)]

    return call


_IN_SCIPY = {
    "dirichlet": stats.dirichlet,
    "multinomial": lambda logits: stats.multinomial(_TRIALS, special.softmax(logits)),
    "multivariate_normal": stats.multivariate_normal,
    "multivariate_student_t": lambda df, loc, scale: stats.multivariate_t(loc, scale, float(df)),
    "wishart": lambda df, scale: stats.wishart(float(df), scale),
}


def _jax(family, operation, parameters, value, shape):
    if family not in _IN_JAX:
        return None
    arguments = [jax.numpy.asarray(x) for x in parameters.values()]
    points = jax.numpy.asarray(value.astype(int) if family == "categorical" else value)
    if operation == "sample":
        # Its rejection samplers, and its categorical of one set of logits, are far behind torch's.
        if family != "multivariate_normal" and (family != "categorical" or shape):
            return None
        draw = jax.jit(partial(getattr(jax.random, family), shape=shape or None))
        return lambda: draw(jax.random.key(0), *arguments).block_until_ready()

    def with_gradient(points, *arguments):
        result, pullback = jax.vjp(partial(_jax_log_prob, family, points), *arguments)
        return result, pullback(jax.numpy.ones_like(result))

    compiled = jax.jit(
        with_gradient if operation == "backward" else lambda *x: [_jax_log_prob(family, *x)]
    )
    return lambda: jax.block_until_ready(compiled(points, *arguments))


def _jax_log_prob(family, x, first, *rest):
    numbers, log_gamma = jax.numpy, jax_special.gammaln
    if family == "multivariate_normal" and first.ndim > 1:
        return jax_stats.multivariate_normal.logpdf(x, first, *rest)
    if family == "multivariate_normal":
        # jax.scipy.stats would solve each point's system apart.
        factor = numbers.linalg.cholesky(*rest)
        z = jax.scipy.linalg.solve_triangular(factor, (x - first).T, lower=True)
        return -0.5 * (z * z).sum(0) - numbers.log(numbers.diag(factor) * np.sqrt(2 * np.pi)).sum()
    if family == "independent":
        return jax_stats.norm.logpdf(x, first, *rest).sum(-1)
    if family == "dirichlet":
        return ((first - 1) * numbers.log(x) - log_gamma(first)).sum(-1) + log_gamma(first.sum(-1))
    logs = jax.nn.log_softmax(first)
    if family == "multinomial":
        return log_gamma(_TRIALS + 1.0) + (x * logs - log_gamma(x + 1)).sum(-1)
    return logs[x] if logs.ndim == 1 else numbers.take_along_axis(logs, x[:, None], -1)[:, 0]
