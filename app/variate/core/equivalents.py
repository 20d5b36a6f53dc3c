"""What scipy.stats calls our families, operations and fields."""


class Equivalent:
    """A scipy distribution. Its arguments, in scipy's order, are expressions in our parameters."""

    def __init__(self, name: str, /, **arguments: str) -> None:
        self.name = name
        self.arguments = arguments

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map('='.join, self.arguments.items()))})"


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
