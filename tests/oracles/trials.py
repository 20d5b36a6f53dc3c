"""The base of the oracles that count independent trials."""

from mpmath import mp

from tests.oracles.base import Oracle


class TrialsOracle(Oracle):
    """Has p, q = 1 - p and their logarithms, from `probs` or from `logits`."""

    magnitudes = {"probs": (1e-300, 1), "logits": (1e-3, 600)}

    def __init__(self, **parameters):
        super().__init__(**parameters)
        if "probs" in parameters:
            self.p, self.q = self.probs, mp.fsub(1, self.probs, exact=True)
            self.log_p, self.log_q = mp.log(self.p), mp.log1p(-self.p)
        else:
            self.log_p, self.log_q = (-mp.log1p(mp.exp(x)) for x in (-self.logits, self.logits))
            self.p, self.q = mp.exp(self.log_p), mp.exp(self.log_q)
