import numpy as np
from scipy import stats

METHODS = {
    "log_prob": "logpdf",
    "prob": "pdf",
    "cdf": "cdf",
    "sf": "sf",
    "log_cdf": "logcdf",
    "log_sf": "logsf",
    "icdf": "ppf",
    "isf": "isf",
    "mean": "mean",
    "variance": "var",
    "stddev": "std",
    "median": "median",
    "sample": "rvs",
}
_MOMENTS = {"skewness": "s", "excess_kurtosis": "k"}

# Each family's name in scipy.stats, and its arguments there: shapes, then loc, then scale.
EQUIVALENTS = {
    "asymmetric_laplace": (
        "laplace_asymmetric",
        lambda loc, scale, asymmetry: (asymmetry, loc, scale),
    ),
    "bernoulli": ("bernoulli", lambda probs: (probs,)),
    "beta": ("beta", lambda concentration1, concentration0: (concentration1, concentration0)),
    "binomial": ("binom", lambda total_count, probs: (total_count, probs)),
    "cauchy": ("cauchy", lambda loc, scale: (loc, scale)),
    "chi2": ("chi2", lambda df: (df,)),
    "discrete_laplace": ("dlaplace", lambda scale: (1 / scale,)),
    "exponential": ("expon", lambda rate: (0, 1 / rate)),
    "fisher_snedecor": ("f", lambda df1, df2: (df1, df2)),
    "gamma": ("gamma", lambda concentration, rate: (concentration, 0, 1 / rate)),
    "generalized_extreme_value": (
        "genextreme",
        lambda loc, scale, concentration: (-concentration, loc, scale),
    ),
    "generalized_pareto": (
        "genpareto",
        lambda loc, scale, concentration: (concentration, loc, scale),
    ),
    "geometric": ("geom", lambda probs: (probs, -1)),
    "gumbel": ("gumbel_r", lambda loc, scale: (loc, scale)),
    "half_cauchy": ("halfcauchy", lambda scale: (0, scale)),
    "half_normal": ("halfnorm", lambda scale: (0, scale)),
    "inverse_gamma": ("invgamma", lambda concentration, rate: (concentration, 0, rate)),
    "laplace": ("laplace", lambda loc, scale: (loc, scale)),
    "log_logistic": ("fisk", lambda scale, concentration: (concentration, 0, scale)),
    "log_normal": ("lognorm", lambda loc, scale: (scale, 0, np.exp(loc))),
    "logistic": ("logistic", lambda loc, scale: (loc, scale)),
    "lomax": ("lomax", lambda scale, alpha: (alpha, 0, scale)),
    "negative_binomial": ("nbinom", lambda total_count, probs: (total_count, 1 - probs)),
    "normal": ("norm", lambda loc, scale: (loc, scale)),
    "pareto": ("pareto", lambda scale, alpha: (alpha, 0, scale)),
    "poisson": ("poisson", lambda rate: (rate,)),
    "student_t": ("t", lambda df, loc, scale: (df, loc, scale)),
    "uniform": ("uniform", lambda low, high: (low, high - low)),
    "weibull": ("weibull_min", lambda scale, concentration: (concentration, 0, scale)),
}

native = np.asarray


def method_of(distribution, operation):
    name = METHODS.get(operation, "")
    return getattr(distribution, name, None) or getattr(
        distribution, name.replace("pdf", "pmf"), None
    )


def function(case):
    # Its entropy loops in Python, a thousand times slower than the other peers'.
    if case.gradient or case.family not in EQUIVALENTS or case.operation in ("mode", "entropy"):
        return None
    name, arguments = EQUIVALENTS[case.family]
    distribution = getattr(stats, name)
    method = method_of(distribution, case.operation)
    generator = np.random.default_rng()

    def compute(value=None, **parameters):
        given = arguments(**parameters)
        if case.operation in _MOMENTS:
            return [distribution.stats(*given, moments=_MOMENTS[case.operation])]
        if case.operation == "sample":
            given = (np.int64(given[0]), given[1]) if name == "binom" else given
            return [method(*given, size=case.size, random_state=generator)]
        return [method(*given) if value is None else method(value, *given)]

    return compute
