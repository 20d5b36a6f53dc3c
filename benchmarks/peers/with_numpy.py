import numpy as np

_DRAWS = {
    "bernoulli": lambda g, n, probs: g.random(n) < probs,
    "beta": lambda g, n, concentration1, concentration0: g.beta(concentration1, concentration0, n),
    "binomial": lambda g, n, total_count, probs: g.binomial(np.int64(total_count), probs, n),
    "cauchy": lambda g, n, loc, scale: loc + scale * g.standard_cauchy(n),
    "chi2": lambda g, n, df: g.chisquare(df, n),
    "exponential": lambda g, n, rate: g.exponential(1 / rate, n),
    "fisher_snedecor": lambda g, n, df1, df2: g.f(df1, df2, n),
    "gamma": lambda g, n, concentration, rate: g.gamma(concentration, 1 / rate, n),
    "geometric": lambda g, n, probs: g.geometric(probs, n) - 1,
    "gumbel": lambda g, n, loc, scale: g.gumbel(loc, scale, n),
    "laplace": lambda g, n, loc, scale: g.laplace(loc, scale, n),
    "log_normal": lambda g, n, loc, scale: g.lognormal(loc, scale, n),
    "logistic": lambda g, n, loc, scale: g.logistic(loc, scale, n),
    "lomax": lambda g, n, scale, alpha: scale * g.pareto(alpha, n),
    "negative_binomial": lambda g, n, total_count, probs: g.negative_binomial(
        total_count, 1 - probs, n
    ),
    "normal": lambda g, n, loc, scale: g.normal(loc, scale, n),
    "pareto": lambda g, n, scale, alpha: scale * (1 + g.pareto(alpha, n)),
    "poisson": lambda g, n, rate: g.poisson(rate, n),
    "student_t": lambda g, n, df, loc, scale: loc + scale * g.standard_t(df, n),
    "uniform": lambda g, n, low, high: g.uniform(low, high, n),
    "weibull": lambda g, n, scale, concentration: scale * g.weibull(concentration, n),
}

native = np.asarray


def function(case):
    if case.operation != "sample" or case.gradient or case.family not in _DRAWS:
        return None
    generator = np.random.default_rng()
    return lambda **parameters: [_DRAWS[case.family](generator, case.size, **parameters)]
