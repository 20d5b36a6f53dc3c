"""What scipy.stats and torch.distributions call our families, operations and fields."""

from typing import NamedTuple


class Equivalent(NamedTuple):
    """A scipy distribution. Its arguments, in scipy's order, are expressions in our parameters."""

    name: str
    arguments: dict[str, str]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map('='.join, self.arguments.items()))})"


def _scipy(name: str, **arguments: str) -> Equivalent:
    return Equivalent(name, arguments)


_LOCATED = {"loc": "loc", "scale": "scale"}
_SCALED = {"loc": "0", "scale": "scale"}

SCIPY_FAMILIES = {
    "asymmetric_laplace": _scipy("laplace_asymmetric", kappa="asymmetry", **_LOCATED),
    "bernoulli": _scipy("bernoulli", p="probs"),
    "beta": _scipy("beta", a="concentration1", b="concentration0"),
    "binomial": _scipy("binom", n="total_count", p="probs"),
    "cauchy": _scipy("cauchy", **_LOCATED),
    "chi2": _scipy("chi2", df="df"),
    "discrete_laplace": _scipy("dlaplace", a="1/scale"),
    "exponential": _scipy("expon", loc="0", scale="1/rate"),
    "fisher_snedecor": _scipy("f", dfn="df1", dfd="df2"),
    "gamma": _scipy("gamma", a="concentration", loc="0", scale="1/rate"),
    "generalized_extreme_value": _scipy("genextreme", c="-concentration", **_LOCATED),
    "generalized_pareto": _scipy("genpareto", c="concentration", **_LOCATED),
    "geometric": _scipy("geom", p="probs", loc="-1"),
    "gumbel": _scipy("gumbel_r", **_LOCATED),
    "half_cauchy": _scipy("halfcauchy", **_SCALED),
    "half_normal": _scipy("halfnorm", **_SCALED),
    "inverse_gamma": _scipy("invgamma", a="concentration", loc="0", scale="rate"),
    "laplace": _scipy("laplace", **_LOCATED),
    "log_logistic": _scipy("fisk", c="concentration", **_SCALED),
    "log_normal": _scipy("lognorm", s="scale", loc="0", scale="exp(loc)"),
    "logistic": _scipy("logistic", **_LOCATED),
    "lomax": _scipy("lomax", c="alpha", **_SCALED),
    "negative_binomial": _scipy("nbinom", n="total_count", p="1-probs"),
    "normal": _scipy("norm", **_LOCATED),
    "pareto": _scipy("pareto", b="alpha", **_SCALED),
    "poisson": _scipy("poisson", mu="rate"),
    "student_t": _scipy("t", df="df", **_LOCATED),
    "uniform": _scipy("uniform", loc="low", scale="high-low"),
    "weibull": _scipy("weibull_min", c="concentration", **_SCALED),
}

# From scipy's name to ours, where they differ.
SCIPY_OPERATIONS = {
    "pdf": "prob",
    "pmf": "prob",
    "logpdf": "log_prob",
    "logpmf": "log_prob",
    "logcdf": "log_cdf",
    "logsf": "log_sf",
    "ppf": "icdf",
    "rvs": "sample",
    "var": "variance",
    "std": "stddev",
    "skew": "skewness",
    "kurtosis": "excess_kurtosis",
    "stats": "evaluate",
}
SCIPY_FIELDS = {
    "x": "value",
    "k": "value",
    "q": "value",
    "data": "value",
    "size": "sample_shape",
    "random_state": "seed",
    "floc": "fixed",
    "fscale": "fixed",
}

# These have the same class name and parameters in torch.distributions.
TORCH_FAMILIES = frozenset(
    {
        "bernoulli",
        "beta",
        "binomial",
        "cauchy",
        "chi2",
        "continuous_bernoulli",
        "exponential",
        "fisher_snedecor",
        "gamma",
        "generalized_pareto",
        "geometric",
        "gumbel",
        "half_cauchy",
        "half_normal",
        "inverse_gamma",
        "kumaraswamy",
        "laplace",
        "log_normal",
        "negative_binomial",
        "normal",
        "pareto",
        "poisson",
        "relaxed_bernoulli",
        "student_t",
        "uniform",
        "weibull",
    }
)
