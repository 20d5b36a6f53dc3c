"""The fields that an operation's request may have."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

from variate.algorithms.sample import fresh_seed


class FieldKind(Enum):
    DISTRIBUTION = auto()
    TENSOR = auto()
    COUNTER = auto()
    COUNTERS = auto()
    NAMES = auto()
    FLAG = auto()
    FAMILY = auto()
    GENERATOR = auto()
    DTYPE = auto()
    NUMBER = auto()
    NUMBERS = auto()
    TENSORS_BY_NAME = auto()
    RANGES_BY_NAME = auto()


class Booleans(Enum):
    """When a tensor takes true and false, as 1 and 0."""

    NEVER = auto()
    IF_DISCRETE = auto()
    ALWAYS = auto()


class Field(NamedTuple):
    """One field. It is optional if it has a `default`, which is called to make its value."""

    name: str
    kind: FieldKind
    description: str
    example: Any = None
    default: Callable[[], Any] | None = None
    booleans: Booleans = Booleans.NEVER


DISTRIBUTION = Field(
    "distribution",
    FieldKind.DISTRIBUTION,
    "A `family` and its parameters. GET /v1/distributions lists the families.",
    # One parameter set. A list would be paired with `value`, and look like one curve.
    {"family": "pareto", "scale": 1, "alpha": 5},
)
BATCH = DISTRIBUTION._replace(example={"family": "pareto", "scale": 1, "alpha": [5, 8]})
OF_VECTORS = DISTRIBUTION._replace(
    example={"family": "multivariate_normal", "loc": [0, 0], "scale_tril": [[1, 0], [1, 2]]}
)
P = Field(
    "p",
    FieldKind.DISTRIBUTION,
    "The distribution that the mean is taken under.",
    {"family": "laplace", "loc": [0, 1], "scale": 1},
)
Q = Field(
    "q",
    FieldKind.DISTRIBUTION,
    "The distribution that it is compared with.",
    {"family": "normal", "loc": 0, "scale": 2},
)
POINT = Field(
    "value", FieldKind.TENSOR, "The points to evaluate at.", [1.5, 4], booleans=Booleans.IF_DISCRETE
)
PROBABILITY = Field(
    "value", FieldKind.TENSOR, "Probabilities, from 0 to 1: 99% is 0.99.", [0.5, 0.9, 0.99]
)
LEVEL = PROBABILITY._replace(description="Levels, from 0 to 1: the probability below the tail.")
ATTACHMENT = Field("attachment", FieldKind.TENSOR, "Where the layer starts to pay.", [1.5, 2])
EXHAUSTION = Field(
    "exhaustion", FieldKind.TENSOR, "Where the layer stops paying. It may be infinite.", 4
)
OUTPUTS = Field(
    "outputs",
    FieldKind.NAMES,
    "Statistics, with point operations or with quantiles but not both.",
    ["mean", "log_prob", "sf"],
)
POINT_OR_PROBABILITY = POINT._replace(
    description="The points or probabilities, if an output needs them.", default=lambda: None
)
SAMPLE_SHAPE = Field(
    "sample_shape", FieldKind.COUNTERS, "The shape of each element's draws.", [3], list
)
SEED = Field(
    "seed",
    FieldKind.COUNTER,
    "Fixes the draws. Without it the server picks one and returns it. Two requests with one seed "
    "are dependent: for independent draws, change the seed or advance `offset`.",
    7,
    fresh_seed,
)
OFFSET = Field("offset", FieldKind.COUNTER, "The number of the first draw.", default=int)
GENERATOR = Field(
    "generator",
    FieldKind.GENERATOR,
    "Random uniforms, which is the default, or scrambled Sobol points.",
    default=lambda: "random",
)

CANDIDATES = DISTRIBUTION._replace(example={"family": "pareto", "scale": 1, "alpha": [[1], [2]]})
FAMILY = Field(
    "family",
    FieldKind.FAMILY,
    "The family to fit, unless `start` is given.",
    "weibull",
    lambda: None,
)
START = Field(
    "start",
    FieldKind.DISTRIBUTION,
    "In place of `family`: any distribution, as the point to search from.",
    default=lambda: None,
)
FREE = Field(
    "free",
    FieldKind.NAMES,
    "The paths in `start` to estimate. By default, its families' parameters and mixture weights.",
    default=lambda: None,
)
FIXED = Field(
    "fixed",
    FieldKind.TENSORS_BY_NAME,
    "Parameters to hold: a number, or one for each row. A binomial needs `total_count` here.",
    default=dict,
)
BOUNDS = Field(
    "bounds",
    FieldKind.RANGES_BY_NAME,
    "A lower and an upper bound for some of the estimates. null is no bound.",
    default=dict,
)
CONFIDENCE = Field(
    "confidence",
    FieldKind.NUMBER,
    "A level, such as 0.95, at which to give profile likelihood intervals.",
    default=lambda: None,
)
QUANTILE_LEVELS = Field(
    "quantiles",
    FieldKind.NUMBERS,
    "The levels of quantiles to estimate, with their standard errors and intervals.",
    default=lambda: None,
)
DIAGNOSTICS = Field(
    "diagnostics",
    FieldKind.FLAG,
    "Adds the Kolmogorov-Smirnov and Anderson-Darling statistics.",
    default=bool,
)
GROUP_BY = Field(
    "group_by",
    FieldKind.NAMES,
    "Columns of the table. Each group of rows gets its own fit, and the reply is a table.",
    default=lambda: None,
)
OBSERVED = Field(
    "value",
    FieldKind.TENSOR,
    "The observations, along the last axis. A row whose value is null is left out.",
    [1.5, 2.25, 4, 6.5],
    booleans=Booleans.IF_DISCRETE,
)
WEIGHTS = Field("weights", FieldKind.TENSOR, "How often each row was seen.", default=lambda: None)
CENSORED = Field(
    "censored",
    FieldKind.TENSOR,
    "1 or true where the true value is at least `value`.",
    default=lambda: None,
    booleans=Booleans.ALWAYS,
)
TRUNCATED_BELOW = Field(
    "truncated_below",
    FieldKind.TENSOR,
    "The row could only be seen above this. null is not truncated.",
    default=lambda: None,
)
VALUE_UPPER = Field(
    "value_upper",
    FieldKind.TENSOR,
    "The true value lies between `value` and this, inclusive. null is an exact row.",
    default=lambda: None,
)
TRUNCATED_ABOVE = Field(
    "truncated_above",
    FieldKind.TENSOR,
    "The row could only be seen at or below this. null is not truncated.",
    default=lambda: None,
)
# The fields that describe how each value was observed.
OBSERVATION = (WEIGHTS, CENSORED, VALUE_UPPER, TRUNCATED_BELOW, TRUNCATED_ABOVE)
FIT = (
    FAMILY,
    START,
    FREE,
    FIXED,
    BOUNDS,
    OBSERVED,
    *OBSERVATION,
    GROUP_BY,
    CONFIDENCE,
    QUANTILE_LEVELS,
    DIAGNOSTICS,
)

WRT = Field(
    "wrt",
    FieldKind.NAMES,
    "The inputs to differentiate with respect to. By default, all.",
    default=lambda: None,
)
COTANGENT = Field(
    "cotangent",
    FieldKind.TENSOR,
    "Weights that broadcast to the result. Each gradient is then that of sum(cotangent × result), "
    "in the shape of its input. A result of vectors or matrices needs them.",
    default=lambda: None,
)
KEEP = Field(
    "keep", FieldKind.NAMES, "Columns of the table to copy into an Arrow reply.", default=list
)
DTYPE = Field(
    "dtype",
    FieldKind.DTYPE,
    "The type of an Arrow reply's result columns: by default float64. Arithmetic stays float64.",
    default=lambda: "float64",
)
VALIDATE_ARGS = Field(
    "validate_args",
    FieldKind.FLAG,
    "If false, an invalid parameter or probability gives NaN in place of an error.",
    default=lambda: True,
)
