import numpy as np
from scipy import stats

from variate.registry import FAMILIES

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


def _arguments(equivalent):
    code = compile(f"[{', '.join(equivalent.arguments.values())}]", equivalent.name, "eval")
    return lambda **parameters: eval(code, {"exp": np.exp}, parameters)


# Each family's name in scipy.stats, and its arguments there: shapes, then loc, then scale.
EQUIVALENTS = {ours: (f.scipy.name, _arguments(f.scipy)) for ours, f in FAMILIES.items() if f.scipy}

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
