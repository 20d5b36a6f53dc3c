from mpmath import mp

from tests.oracles.moments import RawMomentsOracle
from variate.families.continuous.continuous_bernoulli import ContinuousBernoulli


def log_odds(oracle):
    return oracle.logits if "logits" in vars(oracle) else mp.log(oracle.probs / (1 - oracle.probs))


class ContinuousBernoulliOracle(RawMomentsOracle):
    family = ContinuousBernoulli
    digits = 1000
    typical = ({"logits": -1.5}, {"logits": 7.0}, {"logits": 0.25}, {"probs": 0.3})
    extreme = (
        *({"logits": t} for t in (0.0, 1e-9, -2.999, 3.0, -800.0, 720.0, 1e6)),
        *({"probs": p} for p in (0.5, 1e-300, 1 - 2**-53)),
    )
    slow = (
        *({"logits": t} for t in (-1e-200, 0.499, -0.5, 1999.0, 2001.0, -1e300, 1e300)),
        *({"probs": p} for p in (0.5 + 2**-53, 0.499, 5e-324)),
    )
    magnitudes = {"logits": (1e-100, 1e100), "probs": (1e-300, 1)}
    pinned_draws = (0.8226587442343484, 0.5202327604730412, 0.24062530030303886)

    def support(self):
        return mp.zero, mp.one

    def log_prob(self, x):
        t = log_odds(self)
        return t * x + mp.log(t / mp.expm1(t)) if t else mp.zero

    def lower_tail(self, x):
        return _lower_tail(log_odds(self), x)

    def upper_tail(self, x):
        return _lower_tail(-log_odds(self), 1 - x)

    def icdf(self, p):
        t = log_odds(self)
        return mp.log1p(p * mp.expm1(t)) / t if t else p

    def isf(self, q):
        return self.icdf(1 - q)

    def raw_moments(self):
        t = log_odds(self)
        if not t:
            return [mp.one / (k + 1) for k in range(1, 5)]
        with mp.extraprec(5 * abs(mp.mag(t))):
            moments = [1]
            for k in range(1, 5):
                moments.append(-1 / mp.expm1(-t) - k / t * moments[-1])
            return moments[1:]

    def mode(self):
        return (mp.sign(log_odds(self)) + 1) / 2 if log_odds(self) else mp.nan

    def entropy(self):
        return -self.log_prob(self.mean())


def _lower_tail(t, x):
    return mp.expm1(t * x) / mp.expm1(t) if t else x
