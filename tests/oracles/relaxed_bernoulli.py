from functools import cache

from mpmath import mp

from tests.oracles.continuous_bernoulli import log_odds
from tests.oracles.moments import RawMomentsOracle
from variate.families.continuous.relaxed_bernoulli import RelaxedBernoulli

# Enough digits to resolve 1e-600 next to 1.
_roomy = mp.extraprec(2400)


def _sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def _logit(p):
    return mp.log(p / (1 - p))


def _pair(temperature, logits):
    return {"temperature": temperature, "logits": logits}


class RelaxedBernoulliOracle(RawMomentsOracle):
    family = RelaxedBernoulli
    typical = (_pair(0.6, -0.8), _pair(3.5, 2.0), {"temperature": 1.0, "probs": 0.3})
    extreme = (_pair(1e-3, 0.01), _pair(1e6, -3.0), _pair(1.0, 0.0), _pair(1.5, 40.0))
    slow = (
        *(_pair(t, m) for t in (1e-3, 0.4, 1 + 2**-30, 30.0) for m in (1e-9, -30.0)),
        *(_pair(t, -750.0) for t in (0.1, 1.0, 4.0, 1e3)),
        _pair(0.5, 0.0),
        _pair(1.0, 1e-9),
        _pair(2e-5, 1.0),
        _pair(1e12, 50.0),
        {"temperature": 2.5, "probs": 1e-300},
        {"temperature": 0.2, "probs": 1 - 2**-53},
    )
    magnitudes = {"logits": (1e-9, 100), "probs": (1e-40, 1)}
    pinned_draws = (0.9291452299800389, 0.514468355640153, 0.11116786029181455)

    def support(self):
        return mp.zero, mp.one

    @_roomy
    def log_prob(self, x):
        t, odds = self.temperature, mp.exp(log_odds(self))
        return mp.log(t * odds * (x * (1 - x)) ** (t - 1) / (odds * (1 - x) ** t + x**t) ** 2)

    prob = _roomy(RawMomentsOracle.prob)

    def lower_tail(self, x):
        return _sigmoid(self.temperature * _logit(x) - log_odds(self))

    def upper_tail(self, x):
        return _sigmoid(log_odds(self) - self.temperature * _logit(x))

    @_roomy
    def icdf(self, p):
        return _sigmoid((log_odds(self) + _logit(p)) / self.temperature)

    @_roomy
    def isf(self, q):
        return _sigmoid((log_odds(self) - _logit(q)) / self.temperature)

    def raw_moments(self):
        return _integrals(self.temperature, -abs(log_odds(self)))[:4]

    # The integrals are of the side that leans toward 0, and the rest is symmetry.

    def mean(self):
        shift, least = log_odds(self), super().mean()
        return least if shift < 0 else _roomy(mp.fsub)(1, least) if shift else mp.mpf(0.5)

    def skewness(self):
        return mp.fmul(-mp.sign(log_odds(self)), super().skewness(), exact=True)

    def entropy(self):
        spread = _integrals(self.temperature, -abs(log_odds(self)))[4]
        return mp.chop(2 - mp.log(self.temperature) - spread, 1e-49)

    def mode(self):
        t, shift = self.temperature, log_odds(self)
        if t <= 1:
            return mp.nan if t == 1 and not shift else mp.mpf(t == 1 and shift > 0)
        with mp.extraprec(200):
            y = abs(shift) / t + mp.log((t + 1) / (t - 1)) if shift else mp.zero
            for _ in range(200):
                lean = mp.tanh(y / 2) / t
                derivative = t - 1 / (t * mp.cosh(y / 2) ** 2 * (1 - lean**2))
                y -= (step := (t * y - abs(shift) - 2 * mp.atanh(lean)) / derivative)
                if abs(step) <= mp.sqrt(mp.eps) * y:
                    break
        return _roomy(_sigmoid)(mp.sign(shift) * y)


@cache
def _integrals(t, shift):
    """Four raw moments and the mean of -log(X·(1 - X)), by the trapezoid rule on the whole line.

    From a temperature of 1 up it runs over the logistic. Below, by parts, over the logit of X.
    """
    # The rule is chosen from doubles, so that both sides of a difference get the same one.
    heat, size = float(t), float(-shift)
    step, reach = (0.125, 130) if size < 1e-3 else (0.375, 70)
    cold = heat < 1
    # A rare large value may carry a moment.
    far = min(size / heat, reach / (1 - heat)) if cold else size if heat < 100 else 0
    with mp.extraprec(200 + int(min(2 * size / max(heat, 1), 2500))):
        total, sums = mp.zero, [mp.zero] * 5
        for node in range(int(-reach / step), int((reach + far) / step) + 1):
            u = mp.mpf(node * step)
            rising = _sigmoid(u)
            term = step * rising**2 * mp.exp(-u)
            total += term
            y = shift - t * u if cold else (shift + u) / t
            other = _sigmoid(y)
            sums[4] -= term * (2 * mp.log(other) - y) / (t if cold else 1)
            for k in range(4):
                sums[k] += term * other * ((k + 1) * rising**k if cold else other**k)
        return [each / total for each in sums]
