"""The names of the operations, by kind."""

DENSITIES = ("log_prob", "prob")
POINTS = (*DENSITIES, "cdf", "sf", "log_cdf", "log_sf")
QUANTILES = ("icdf", "isf")
STATISTICS = (
    "mean", "variance", "stddev", "skewness", "excess_kurtosis", "mode", "median", "entropy",
)  # fmt: skip
UNIVARIATE_OPERATIONS = (
    *POINTS, *QUANTILES, *STATISTICS, "expected_shortfall", "layer_mean", "sample",
    "kl_divergence", "evaluate", "log_likelihood", "fit",
)  # fmt: skip

# Their result has the shape of one event. Every other operation gives a number for each event.
EVENT_SHAPED = frozenset({*STATISTICS, "sample", "lower", "upper"} - {"entropy"})
