"""The compositions of vectors and matrices in mpmath, from their definitions."""

from functools import cache

import mpmath as mp
import numpy as np

from tests.oracles import multivariate as plain
from tests.oracles.multivariate import Oracle, log

_EVENT_RANKS = {"logits": 1, "probs": 1, "covariance_matrix": 2}


class Normal(Oracle):
    def mean(self):
        return self.loc

    mode = mean

    def variance(self):
        return self.scale**2

    def entropy(self):
        return 0.5 - self.log_prob(self.loc)

    def log_prob(self, x):
        return mp.log(mp.npdf(x, self.loc, self.scale))

    def tail(self, x):
        """The smaller one."""
        return mp.ncdf(-abs(x - self.loc) / self.scale)

    def kl_divergence(self, q):
        return self.variance() / q.variance() / 2 - q.log_prob(self.loc) - self.entropy()


class Logistic(Oracle):
    def mean(self):
        return self.loc

    def variance(self):
        return (self.scale * mp.pi) ** 2 / 3

    def entropy(self):
        return mp.log(self.scale) + 2

    def log_prob(self, x):
        return mp.log(self.tail(x) * (1 - self.tail(x)) / self.scale)

    def tail(self, x):
        return 1 / (1 + mp.exp(abs(x - self.loc) / self.scale))


class Independent(Oracle):
    def __init__(self, base, **_):
        ranks = _EVENT_RANKS | ({"loc": 1} if "covariance_matrix" in base else {})
        fields = {k: np.asarray(x, object) for k, x in base.items() if k != "family"}
        events = {k: x.shape[x.ndim - ranks.get(k, 0) :] for k, x in fields.items()}
        self.shape = np.broadcast_shapes(
            *(x.shape[: x.ndim - len(events[k])] for k, x in fields.items())
        )
        self.parts = {
            at: oracle_of(
                base
                | {k: np.broadcast_to(x, self.shape + events[k])[at] for k, x in fields.items()}
            )
            for at in np.ndindex(self.shape)
        }

    def _each(self, name):
        found = np.array([getattr(part, name)() for part in self.parts.values()], object)
        return found.reshape(self.shape + found.shape[1:])

    def mean(self):
        return self._each("mean")

    def mode(self):
        return self._each("mode")

    def variance(self):
        return self._each("variance")

    def covariance(self):
        return np.diag(self.variance())

    def entropy(self):
        return self._each("entropy").sum()

    def log_prob(self, x):
        return sum(part.log_prob(x[at]) for at, part in self.parts.items())

    def kl_divergence(self, q):
        return sum(part.kl_divergence(q.parts[at]) for at, part in self.parts.items())


class Mixture(Oracle):
    def _average(self, function):
        terms = (function(oracle_of(x["distribution"])) * x["weight"] for x in self.components)
        return sum(terms) / sum(x["weight"] for x in self.components)

    def mean(self):
        return self._average(lambda x: x.mean())

    def variance(self):
        return self._average(lambda x: x.variance() + x.mean() ** 2) - self.mean() ** 2

    def covariance(self):
        squares = self._average(lambda x: x.covariance() + np.outer(x.mean(), x.mean()))
        return squares - np.outer(self.mean(), self.mean())

    def log_prob(self, x):
        return mp.log(self._average(lambda part: part.prob(x)))

    def cdf(self, x):
        return self._average(lambda part: part.cdf(x))

    def sf(self, x):
        return 1 - self.cdf(x)

    def log_cdf(self, x):
        return mp.log(self.cdf(x))

    def log_sf(self, x):
        return mp.log(self.sf(x))


class Transformed(Oracle):
    def __init__(self, base, transforms):
        self.base = Independent(base) if base["family"] == "normal" else oracle_of(base)
        self.steps, self.free = transforms, slice(-1 if base["family"] == "dirichlet" else None)
        self.loc, self.scale = transforms[0].get("loc"), transforms[0].get("scale")

    def kl_divergence(self, q):
        return self.base.kl_divergence(q.base)

    def mean(self):
        return self.base.mean() * self.scale + self.loc

    def mode(self):
        return None if self.base.mode() is None else self.base.mode() * self.scale + self.loc

    def covariance(self):
        return self.base.covariance() * np.outer(self.scale, self.scale)

    def entropy(self):
        return self.base.entropy() + self._log_stretch(self.scale, self.base.mean())

    def _log_stretch(self, derivatives, x):
        return log(abs(np.broadcast_to(derivatives, x.shape)))[self.free].sum()

    def log_prob(self, y):
        stretch = 0
        for step in reversed(self.steps):
            if step["type"] == "affine":
                y, own = (y - step["loc"]) / step["scale"], self._log_stretch(step["scale"], y)
            elif step["type"] == "tanh":
                y, own = log((1 + y) / (1 - y)) / 2, self._log_stretch(1 - y * y, y)
            else:
                # The share that each break takes of what is left, which the offset centres.
                left = np.array([1 - y[:k].sum() for k in range(len(y) - 1)])
                shares, offsets = y[:-1] / left, np.arange(len(y) - 1, 0, -1).astype(object)
                y, own = (
                    log(offsets * shares / (1 - shares)),
                    log(shares * (1 - shares) * left).sum(),
                )
            stretch += own
        return self.base.log_prob(y) - stretch


@cache
def _score(df, tail):
    """The size of the normal's or the t's score that has this tail."""

    def log_tail(z):
        if df is None:
            return mp.log(mp.ncdf(-z))
        return mp.log(mp.betainc(df / 2, 0.5, 0, df / (df + z * z), regularized=True) / 2)

    log_level = mp.log(tail)
    start = mp.sqrt(-2 * log_level if df is None else df * mp.expm1(-2 * log_level / df))
    return mp.exp(mp.findroot(lambda u: log_tail(mp.exp(u)) / log_level - 1, mp.log(start)))


class Copula(Oracle):
    df = None

    def _scores(self, size=None):
        matrix = self.correlation if size is None else np.array([[mp.mpf(1)]])
        fields = {"loc": np.zeros(len(matrix), object), "scale_matrix": matrix, "df": self.df}
        return (plain.MultivariateNormal if self.df is None else plain.MultivariateStudentT)(
            **fields
        )

    def mean(self):
        return np.array([oracle_of(x).mean() for x in self.marginals])

    def variance(self):
        return np.array([oracle_of(x).variance() for x in self.marginals])

    def entropy(self):
        own = sum(oracle_of(x).entropy() - self._scores(1).entropy() for x in self.marginals)
        return own + self._scores().entropy()

    def log_prob(self, x):
        pairs = list(zip(map(oracle_of, self.marginals), x, strict=True))
        z = np.array([mp.sign(y - part.loc) * _score(self.df, part.tail(y)) for part, y in pairs])
        alone = sum(self._scores(1).log_prob(np.array([score])) for score in z)
        return sum(part.log_prob(y) for part, y in pairs) + self._scores().log_prob(z) - alone


_KINDS = (Normal, Logistic, Independent, Mixture, Transformed, Copula)
ORACLES = plain.ORACLES | {kind.__name__.lower(): kind for kind in _KINDS}


def _of_classes(fields):
    """A truncation or a mixture of categoricals is a categorical. None for anything else."""
    if fields["family"] == "truncated":
        p, lower, upper = oracle_of(fields["base"]).p, fields["lower"], fields["upper"]
        return plain.Categorical(probs=p * [lower <= k <= upper for k in range(len(p))])
    parts = fields.get("components", [])
    if parts and parts[0]["distribution"]["family"] == "categorical":
        return plain.Categorical(
            probs=sum(oracle_of(x["distribution"]).p * x["weight"] for x in parts)
        )
    return None


def oracle_of(fields):
    if classes := _of_classes(fields):
        return classes
    return ORACLES[fields["family"]](**{k: x for k, x in fields.items() if k != "family"})
