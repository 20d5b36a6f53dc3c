"""The fields that an operation's request may have."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

from variate.algorithms.evaluate import fresh_seed


class Kind(Enum):
    DISTRIBUTION = auto()
    TENSOR = auto()
    COUNTER = auto()
    COUNTERS = auto()
    NAMES = auto()
    FLAG = auto()
    FAMILY = auto()
    NUMBERS_BY_NAME = auto()


class Field(NamedTuple):
    """One field. With a `default`, which makes its value, it is optional."""

    name: str
    kind: Kind
    description: str
    example: Any = None
    default: Callable[[], Any] | None = None


DISTRIBUTION = Field(
    "distribution",
    Kind.DISTRIBUTION,
    "A family and its parameters.",
    {"family": "pareto", "scale": 1, "alpha": [5, 8]},
)
P = Field(
    "p",
    Kind.DISTRIBUTION,
    "The distribution that the mean is taken under.",
    {"family": "laplace", "loc": [0, 1], "scale": 1},
)
Q = Field(
    "q",
    Kind.DISTRIBUTION,
    "The distribution that it is compared with.",
    {"family": "normal", "loc": 0, "scale": 2},
)
POINT = Field("value", Kind.TENSOR, "The points to evaluate at.", [1.5, 4])
PROBABILITY = Field("value", Kind.TENSOR, "Probabilities, from 0 to 1.", [0.5, 0.99])
LEVEL = PROBABILITY._replace(description="Levels, from 0 to 1: the share of outcomes left out.")
ATTACHMENT = Field("attachment", Kind.TENSOR, "Where the layer starts to pay.", [1.5, 2])
EXHAUSTION = Field("exhaustion", Kind.TENSOR, "Where it is used up. It may be infinite.", 4)
OUTPUTS = Field(
    "outputs",
    Kind.NAMES,
    "Statistics, with point operations or with quantiles but not both.",
    ["mean", "log_prob", "sf"],
)
POINT_OR_PROBABILITY = POINT._replace(
    description="The points or probabilities, if an output needs them.", default=lambda: None
)
SAMPLE_SHAPE = Field("sample_shape", Kind.COUNTERS, "The shape of each element's draws.", [3], list)
SEED = Field(
    "seed",
    Kind.COUNTER,
    "Fixes the draws. Without it the server picks one and returns it.",
    7,
    fresh_seed,
)
OFFSET = Field("offset", Kind.COUNTER, "The number of the first draw.", default=int)

CANDIDATES = DISTRIBUTION._replace(example={"family": "pareto", "scale": 1, "alpha": [[1], [2]]})
FAMILY = Field("family", Kind.FAMILY, "The family to fit.", "weibull")
FIXED = Field(
    "fixed", Kind.NUMBERS_BY_NAME, "Parameters to hold. An integer one must be.", default=dict
)
OBSERVED = Field(
    "value",
    Kind.TENSOR,
    "The observations, along the last axis. A row whose value is null is left out.",
    [1.5, 2.25, 4, 6.5],
)
WEIGHTS = Field("weights", Kind.TENSOR, "How often each row was seen.", default=lambda: None)
CENSORED = Field(
    "censored",
    Kind.TENSOR,
    "1 or true where the true value is at least `value`.",
    default=lambda: None,
)
TRUNCATED_BELOW = Field(
    "truncated_below",
    Kind.TENSOR,
    "The row could only be seen above this. null is not truncated.",
    default=lambda: None,
)
# What may be said of each observation, beside its value.
OBSERVATION = (WEIGHTS, CENSORED, TRUNCATED_BELOW)

WRT = Field(
    "wrt", Kind.NAMES, "The inputs to differentiate in. By default, all.", default=lambda: None
)
KEEP = Field(
    "keep", Kind.NAMES, "Columns of the table to hand back in an Arrow reply.", default=list
)
VALIDATE_ARGS = Field(
    "validate_args",
    Kind.FLAG,
    "If false, an invalid parameter or probability gives NaN in place of an error.",
    default=lambda: True,
)
