"""The families of vectors in process, against the fastest of torch, scipy and jax.jit.

Each contender builds its distribution and computes. Only ours validates its parameters.
"""

from functools import partial
from itertools import product

import jax
import numpy as np
import torch
from jax.scipy import special as jax_special
from jax.scipy import stats as jax_stats
from scipy import stats

from benchmarks.timing import OURS, against_fastest, best_times
from variate import MULTIVARIATE_FAMILIES

jax.config.update("jax_enable_x64", True)

_FAMILIES = ("multivariate_normal", "dirichlet", "categorical", "multinomial")
# How many numbers the largest array of a case has.
_NUMBERS = 1_800_000
_TRIALS = 100


def vectors(only, share):
    random = np.random.default_rng(0)
    kinds = product(
        _FAMILIES, (3, 30, 300), ("shared", "per row"), ("log_prob", "sample", "backward")
    )
    for family, size, layout, operation in kinds:
        label = f"{family} {operation}, d={size}, {layout}"
        if all(word in label for word in only.split()) and random.random() < share:
            is_square = family == "multivariate_normal" and layout == "per row"
            is_flat = family == "categorical" and layout == "shared"
            rows = _NUMBERS // size ** (1 + is_square - is_flat)
            parameters = _parameters(family, size, () if layout == "shared" else (rows,), random)
            shape = (rows,) if layout == "shared" else ()
            value = _built(MULTIVARIATE_FAMILIES[family], parameters).sample(shape, seed=0)
            case = family, operation, parameters, value, shape
            calls = {
                OURS: _ours(*case),
                "torch": _torch(*case),
                "scipy": _scipy(*case),
                "jax": _jax(*case),
            }
            calls = {name: call for name, call in calls.items() if call}
            found = {name: call() for name, call in calls.items()}
            if operation != "sample":
                for theirs in found.values():
                    np.testing.assert_allclose(found[OURS][0], theirs[0], 1e-7, 1e-9)
            yield against_fastest("vectors", label, rows, best_times(calls))


def _parameters(family, size, batch, random):
    if family == "dirichlet":
        return {"concentration": random.uniform(0.8, 5, (*batch, size))}
    if family != "multivariate_normal":
        return {"logits": random.normal(size=(*batch, size))}
    factor = random.normal(size=(*batch, size, size))
    covariance = factor @ factor.mT / size + np.eye(size)
    return {"loc": random.normal(size=(*batch, size)), "covariance_matrix": covariance}


def _built(kind, parameters, **options):
    return kind(
        **parameters,
        **options,
        **({"total_count": _TRIALS} if kind.__name__ == "Multinomial" else {}),
    )


def _ours(family, operation, parameters, value, shape):
    def call():
        distribution = _built(MULTIVARIATE_FAMILIES[family], parameters)
        if operation == "sample":
            return distribution.sample(shape, seed=1)
        if operation == "log_prob":
            return [distribution.log_prob(value)]
        return distribution.gradient("log_prob", value, wrt=list(parameters), cotangent=1)

    return call


def _torch(family, operation, parameters, value, shape):
    kind = getattr(torch.distributions, MULTIVARIATE_FAMILIES[family].__name__)
    points = torch.from_numpy(value).to(torch.int64 if family == "categorical" else torch.float64)

    def call():
        is_backward = operation == "backward"
        leaves = {k: torch.from_numpy(x).requires_grad_(is_backward) for k, x in parameters.items()}
        distribution = _built(kind, leaves, validate_args=False)
        if operation == "sample":
            return distribution.sample(shape)
        result = distribution.log_prob(points)
        return result.detach(), is_backward and torch.autograd.grad(
            result.sum(), list(leaves.values())
        )

    return call


def _scipy(family, operation, parameters, value, shape):
    """scipy takes one set of parameters, and has no gradients."""
    if operation == "backward" or not shape or family == "categorical":
        return None
    random = np.random.default_rng(0)

    def call():
        arguments = list(parameters.values())
        if family == "multinomial":
            arguments = [_TRIALS, (weights := np.exp(arguments[0])) / weights.sum()]
        frozen = getattr(stats, family)(*arguments)
        if operation == "sample":
            return frozen.rvs(shape[0], random_state=random)
        if family == "multinomial":
            return [frozen.logpmf(value)]
        return [frozen.logpdf(value.T if family == "dirichlet" else value)]

    return call


def _jax(family, operation, parameters, value, shape):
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
    if family == "dirichlet":
        return ((first - 1) * numbers.log(x) - log_gamma(first)).sum(-1) + log_gamma(first.sum(-1))
    logs = jax.nn.log_softmax(first)
    if family == "multinomial":
        return log_gamma(_TRIALS + 1.0) + (x * logs - log_gamma(x + 1)).sum(-1)
    return logs[x] if logs.ndim == 1 else numbers.take_along_axis(logs, x[:, None], -1)[:, 0]
