"""More precision at the points that need it."""

from mpmath import mp

from tests.oracles.base import Oracle

_MOST_BITS = 2200


def _with_room(operation):
    def roomy(self, x):
        bits = sum(min(abs(mp.mag(size or 1)), _MOST_BITS) for size in self.sizes(x))
        with mp.extraprec(bits // 32 * 32):
            return operation(self, x)

    return roomy


class RoomyOracle(Oracle):
    """Far from 1, a point makes some terms dwarf others, which a difference must still see.

    A subclass writes `sizes(x)`, the numbers whose distance from 1 calls for further bits, and
    `log_density` in place of `log_prob`.
    """

    log_prob = _with_room(lambda self, x: self.log_density(x))
    prob = _with_room(lambda self, x: mp.exp(self.log_density(x)))
    cdf = _with_room(Oracle.cdf)
    sf = _with_room(Oracle.sf)
    log_cdf = _with_room(Oracle.log_cdf)
    log_sf = _with_room(Oracle.log_sf)


class EdgedOracle(RoomyOracle):
    """`edges` names the parameters at a kink or an end, which a difference must not step across."""

    edges = ("loc",)

    @classmethod
    def digits_for(cls, inputs):
        x = mp.mpf(inputs.get("value", mp.inf))
        gaps = [abs(x - inputs[name]) / (abs(inputs[name]) or 1) for name in cls.edges]
        needed = [60 - 3 * int(mp.log10(gap)) for gap in gaps if 0 < gap < 1]
        return max([super().digits_for(inputs), *needed])

    def marks(self):
        return [getattr(self, name) for name in self.edges]
