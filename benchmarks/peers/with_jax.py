import jax
import jax.numpy as jnp
from jax import random
from jax.scipy import stats

from benchmarks.peers.with_scipy import EQUIVALENTS, method_of

jax.config.update("jax_enable_x64", True)


def _pareto_log_sf(value, scale, alpha):
    return -alpha * jnp.log(jnp.maximum(value, scale) / scale)


def _laplace_log_cdf(z):
    return jnp.where(z < 0, z - jnp.log(2), jnp.log1p(-0.5 * jnp.exp(-jnp.abs(z))))


def _laplace_icdf(p):
    return jnp.where(p < 0.5, 1, -1) * jnp.log(2 * jnp.minimum(p, 1 - p))


# What jax.scipy.stats lacks of the first two families, as its users write it.
_FORMULAS = {
    "pareto": {
        "cdf": lambda **given: -jnp.expm1(_pareto_log_sf(**given)),
        "sf": lambda **given: jnp.exp(_pareto_log_sf(**given)),
        "log_cdf": lambda **given: jnp.log(-jnp.expm1(_pareto_log_sf(**given))),
        "log_sf": _pareto_log_sf,
        "icdf": lambda value, scale, alpha: scale * jnp.exp(-jnp.log1p(-value) / alpha),
        "isf": lambda value, scale, alpha: scale * jnp.exp(-jnp.log(value) / alpha),
        "mean": lambda scale, alpha: jnp.where(alpha > 1, scale * alpha / (alpha - 1), jnp.inf),
        "variance": lambda scale, alpha: jnp.where(
            alpha > 2, (scale / (alpha - 1)) ** 2 * alpha / (alpha - 2), jnp.inf
        ),
        "stddev": lambda scale, alpha: jnp.where(
            alpha > 2, scale / (alpha - 1) * jnp.sqrt(alpha / (alpha - 2)), jnp.inf
        ),
        "skewness": lambda scale, alpha: jnp.where(
            alpha > 3, 2 * (1 + alpha) / (alpha - 3) * jnp.sqrt(1 - 2 / alpha), jnp.nan
        ),
        "excess_kurtosis": lambda scale, alpha: jnp.where(
            alpha > 4, 6 - 1 / alpha - 32 / (alpha - 3) + 81 / (alpha - 4), jnp.nan
        ),
        "mode": lambda scale, alpha: scale,
        "median": lambda scale, alpha: scale * jnp.exp2(1 / alpha),
        "entropy": lambda scale, alpha: jnp.log(scale / alpha) + 1 + 1 / alpha,
    },
    "laplace": {
        "sf": lambda value, loc, scale: stats.laplace.cdf(-value, -loc, scale),
        "log_cdf": lambda value, loc, scale: _laplace_log_cdf((value - loc) / scale),
        "log_sf": lambda value, loc, scale: _laplace_log_cdf((loc - value) / scale),
        "icdf": lambda value, loc, scale: loc + scale * _laplace_icdf(value),
        "isf": lambda value, loc, scale: loc - scale * _laplace_icdf(value),
        **dict.fromkeys(("mean", "mode", "median"), lambda loc, scale: loc),
        "variance": lambda loc, scale: 2 * scale**2,
        "stddev": lambda loc, scale: jnp.sqrt(2) * scale,
        "skewness": lambda loc, scale: jnp.zeros_like(loc),
        "excess_kurtosis": lambda loc, scale: jnp.full_like(loc, 3),
        "entropy": lambda loc, scale: 1 + jnp.log(2 * scale),
    },
}
# jax.random's gamma and its relatives are left out: on a CPU they take microseconds a draw.
_DRAWS = {
    "bernoulli": lambda key, n, probs: random.bernoulli(key, probs, n),
    "cauchy": lambda key, n, loc, scale: loc + scale * random.cauchy(key, n),
    "exponential": lambda key, n, rate: random.exponential(key, n) / rate,
    "geometric": lambda key, n, probs: random.geometric(key, probs, n) - 1,
    "gumbel": lambda key, n, loc, scale: loc + scale * random.gumbel(key, n),
    "laplace": lambda key, n, loc, scale: loc + scale * random.laplace(key, n),
    "log_normal": lambda key, n, loc, scale: jnp.exp(loc + scale * random.normal(key, n)),
    "logistic": lambda key, n, loc, scale: loc + scale * random.logistic(key, n),
    "normal": lambda key, n, loc, scale: loc + scale * random.normal(key, n),
    "pareto": lambda key, n, scale, alpha: scale * random.pareto(key, alpha, n),
    "uniform": lambda key, n, low, high: low + (high - low) * random.uniform(key, n),
}

native = jnp.asarray


def function(case):
    if (formula := formula_of(case)) is None:
        return None

    def values(key, inputs):
        return (
            formula(key, (case.size,), **inputs)
            if case.operation == "sample"
            else formula(**inputs)
        )

    def with_gradients(key, inputs):
        # Broadcast, so that each element gets its own derivative and not their sum.
        shape = (
            (case.size,)
            if case.operation == "sample"
            else jnp.broadcast_shapes(*map(jnp.shape, inputs.values()))
        )
        leaves = {name: jnp.broadcast_to(inputs[name], shape) for name in case.wrt}
        result, pull_back = jax.vjp(lambda leaves: values(key, inputs | leaves), leaves)
        (derivatives,) = pull_back(jnp.ones_like(result))
        return [result, *(derivatives[name] for name in case.wrt)]

    compiled = jax.jit(with_gradients if case.gradient else lambda *given: [values(*given)])
    key = random.key(0)
    return lambda **inputs: jax.block_until_ready(compiled(key, inputs))


def formula_of(case):
    if case.operation == "sample":
        return _DRAWS.get(case.family)
    if own := _FORMULAS.get(case.family, {}).get(case.operation):
        return own
    name, arguments = EQUIVALENTS.get(case.family, ("", None))
    if method := method_of(getattr(stats, name, None), case.operation):
        return lambda value, **parameters: method(value, *arguments(**parameters))
    return None
