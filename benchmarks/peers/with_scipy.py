import numpy as np
from scipy import stats

from variate.core.operations import POINTS, STATISTICS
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

_COMPOSITIONS = {
    "truncated_normal": (
        "truncnorm",
        lambda loc, scale: [(-1 - loc) / scale, (2 - loc) / scale, loc, scale],
    ),
    "logit_normal": ("johnsonsb", lambda loc, scale: [-loc / scale, 1 / scale]),
}


def native(numbers):
    return numbers


def method_of(distribution, operation):
    name = METHODS.get(operation, "")
    return getattr(distribution, name, None) or getattr(
        distribution, name.replace("pdf", "pmf"), None
    )


def _is_generic(name, operation):
    """Whether SciPy would sum, integrate or search element by element. That compares nothing."""
    kind = type(getattr(stats, name))
    needed = "_ppf" if operation in ("icdf", "isf", "median") else "_cdf"
    is_inherited = getattr(kind, needed).__qualname__.startswith("rv_")
    return is_inherited and operation in ("cdf", "sf", "log_cdf", "log_sf", "icdf", "isf", "median")


def function(case):
    # Its entropy loops in Python, a thousand times slower than the other peers'.
    if case.gradient or case.operation in ("mode", "entropy"):
        return None
    if case.family in EQUIVALENTS and _is_generic(EQUIVALENTS[case.family][0], case.operation):
        return None
    if case.family == "normal_mixture":
        return _mixture(case)
    if case.family in _COMPOSITIONS and case.operation in STATISTICS:
        return None  # It loops over these in Python too, or integrates each element.
    if (equivalent := (EQUIVALENTS | _COMPOSITIONS).get(case.family)) is None:
        return None
    name, arguments = equivalent
    distribution = getattr(stats, name)
    size = None if case.size == 1 else case.size
    method = method_of(distribution, case.operation)
    generator = np.random.default_rng()

    def compute(value=None, **parameters):
        given = arguments(**parameters)
        if case.operation in _MOMENTS:
            return [distribution.stats(*given, moments=_MOMENTS[case.operation])]
        if case.operation == "sample":
            given = (np.int64(given[0]), given[1]) if name == "binom" else given
            return [method(*given, size=size, random_state=generator)]
        return [method(*given) if value is None else method(value, *given)]

    return compute


def _mixture(case):
    """As its users write it: `stats.Mixture` takes no arrays of parameters."""
    method, generator = method_of(stats.norm, case.operation), np.random.default_rng()

    def weighted(value, loc, scale):
        first, second = method(value, loc, scale), method(value, 2.0, 0.5)
        if case.operation.startswith("log_"):
            return [np.logaddexp(np.log(0.25) + first, np.log(0.75) + second)]
        return [0.25 * first + 0.75 * second]

    def draws(loc, scale):
        is_first = generator.random(case.size) < 0.25
        loc, scale = np.where(is_first, loc, 2.0), np.where(is_first, scale, 0.5)
        return [method(loc, scale, size=case.size, random_state=generator)]

    return weighted if case.operation in POINTS else draws if case.operation == "sample" else None
