"""What a family can say about its fit to data with no censored or truncated rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

# The parameters that the caller has fixed.
Fixed = Mapping[str, float]

# For a family that solves its own likelihood equations by Newton's method. A step shorter than the
# tolerance leaves an error of about its square.
NEWTON_STEPS, NEWTON_TOLERANCE = 12, 1e-7


@dataclass(slots=True)
class Estimate:
    """A value for each parameter. The value given for a fixed parameter is ignored."""

    parameters: Mapping[str, float]
    # Whether this is the maximum itself, given the fixed parameters. If not, a search starts here.
    is_exact: bool = False
    # The parameters that lie on the edge of the data, where the score is not 0 at the maximum.
    on_edge: Collection[str] = ()
    # A parameter in which the likelihood has a kink at each observed value.
    kink: str | None = None
    # For some parameters, a value that the search must stay above.
    floors: Mapping[str, float] = field(default_factory=dict)
