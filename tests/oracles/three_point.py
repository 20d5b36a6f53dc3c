"""The parameter sets of the families with a least, a likeliest and a greatest value."""

from tests.oracles.derived import sets
from tests.oracles.shared import RawMoments
from variate import Triangular


class ThreePointOracle(RawMoments):
    """A subclass writes `raw(order)` for (X - low) / (high - low)."""

    brief = True
    unit_powers = {"peak": 1}
    typical = sets(Triangular, (0, 1, 3), (-3.25, -3.2, -3.1875), (-40, 2, 250))
    extreme = sets(
        Triangular,
        (0, 1e-12, 1),
        (-1, -1e-9, 0),
        (1e9, 1e9 + 0.5, 1e9 + 4),
        (-1.2e308, 1e307, 1.5e308),
    )

    @classmethod
    def arranged(cls, parameters):
        # The oracle's differences need room on both sides of the peak.
        low, peak, high = sorted(parameters.values())
        return {"low": low - abs(low) / 1024, "peak": peak, "high": high + abs(high) / 1024}

    loc = property(lambda self: self.low)
    scale = property(lambda self: self.high - self.low)

    def support(self):
        return self.low, self.high

    def mode(self):
        return self.peak
