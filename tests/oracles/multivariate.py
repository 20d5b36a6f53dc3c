"""Textbook formulas of the vector and matrix families in mpmath, on arrays of its numbers.

An oracle takes the fields of a distribution as a request has them. Its methods are its operations.
"""

from functools import reduce
from itertools import product

import mpmath as mp
import numpy as np

log, exp, sqrt, lgamma, psi = (
    np.vectorize(f, otypes=[object]) for f in (mp.log, mp.exp, mp.sqrt, mp.loggamma, mp.digamma)
)


def inverse(a):
    # Equilibrated, since mpmath takes units that are far apart for a singular matrix.
    units = np.outer(root := sqrt(abs(np.diag(a))), root)
    return np.array((mp.matrix((a / units).tolist()) ** -1).tolist(), object) / units


def log_det(a):
    units = np.outer(root := sqrt(np.diag(a)), root)
    return mp.log(mp.det(mp.matrix((a / units).tolist()))) + log(np.diag(a)).sum()


def scale_of(fields):
    if "scale_tril" in fields:
        return fields["scale_tril"] @ fields["scale_tril"].T
    if "precision_matrix" in fields:
        return inverse(fields["precision_matrix"])
    if "cov_factor" in fields:
        return fields["cov_factor"] @ fields["cov_factor"].T + np.diag(fields["cov_diag"])
    return fields.get("covariance_matrix", fields.get("scale_matrix"))


def xlogy(x, y):
    return sum(a * mp.log(b) for a, b in zip(x, y, strict=True) if a)


class Oracle:
    def __init__(self, **fields):
        self.fields = fields
        vars(self).update(fields)

    def prob(self, x):
        return mp.exp(self.log_prob(x))

    def variance(self):
        return np.diag(self.covariance())

    def stddev(self):
        return sqrt(self.variance())


class MultivariateNormal(Oracle):
    def mean(self):
        return self.loc

    mode = mean

    def covariance(self):
        return scale_of(self.fields)

    def log_prob(self, x):
        gap, sigma = x - self.loc, self.covariance()
        return -(gap @ inverse(sigma) @ gap + log_det(sigma) + len(x) * mp.log(2 * mp.pi)) / 2

    def entropy(self):
        return len(self.loc) / mp.mpf(2) - self.log_prob(self.loc)

    def kl_divergence(self, q):
        trace = np.trace(inverse(q.covariance()) @ self.covariance())
        return trace / 2 - q.log_prob(self.loc) - self.entropy()


class MultivariateStudentT(Oracle):
    def mean(self):
        return self.loc if self.df > 1 else None

    def mode(self):
        return self.loc

    def covariance(self):
        return scale_of(self.fields) * self.df / (self.df - 2) if self.df > 2 else None

    def variance(self):
        return super().variance() if self.df > 2 else None

    def stddev(self):
        return super().stddev() if self.df > 2 else None

    def log_prob(self, x):
        gap, sigma, df, d = x - self.loc, scale_of(self.fields), self.df, len(x)
        peak = mp.loggamma((df + d) / 2) - mp.loggamma(df / 2) - d * mp.log(df * mp.pi) / 2
        return peak - log_det(sigma) / 2 - (df + d) / 2 * mp.log1p(gap @ inverse(sigma) @ gap / df)

    def entropy(self):
        half = (self.df + len(self.loc)) / 2
        return half * (mp.digamma(half) - mp.digamma(self.df / 2)) - self.log_prob(self.loc)


class WithClasses(Oracle):
    def __init__(self, **fields):
        super().__init__(**fields)
        weights = self.probs if "probs" in fields else exp(self.logits - max(self.logits))
        self.p = weights / weights.sum()

    def entropy(self):
        return -xlogy(self.p, self.p)

    def kl_divergence(self, q):
        return xlogy(self.p, self.p) - xlogy(self.p, q.p)


class Categorical(WithClasses):
    def _moment(self, order):
        return self.p @ (np.arange(len(self.p)) - self.mean()) ** order

    def mean(self):
        return self.p @ np.arange(len(self.p))

    def variance(self):
        return self._moment(2)

    def skewness(self):
        return self._moment(3) / self.variance() ** 1.5

    def excess_kurtosis(self):
        return self._moment(4) / self.variance() ** 2 - 3

    def mode(self):
        return mp.mpf(int(np.argmax(self.p)))

    def log_prob(self, k):
        return mp.log(self.p[int(k)])

    def cdf(self, k):
        return self.p[: int(k) + 1].sum()

    def sf(self, k):
        return self.p[int(k) + 1 :].sum() + mp.mpf(0)

    def log_cdf(self, k):
        return mp.log1p(-self.sf(k)) if self.sf(k) < 0.5 else mp.log(self.cdf(k))

    def log_sf(self, k):
        return mp.log1p(-self.cdf(k)) if self.cdf(k) < 0.5 else mp.log(self.sf(k))


class OneHotCategorical(WithClasses):
    def mean(self):
        return self.p

    def covariance(self):
        return np.diag(self.p) - np.outer(self.p, self.p)

    def mode(self):
        return np.eye(len(self.p), dtype=object)[np.argmax(self.p)]

    def log_prob(self, x):
        return xlogy(x, self.p)


class Multinomial(OneHotCategorical):
    def mean(self):
        return self.total_count * self.p

    def covariance(self):
        return self.total_count * super().covariance()

    def log_prob(self, x):
        return mp.loggamma(self.total_count + 1) - lgamma(x + 1).sum() + xlogy(x, self.p)

    def entropy(self):
        n = int(self.total_count)
        if n > 1000:
            return None
        factorials = [mp.loggamma(k + 1) for k in range(n + 1)]
        mean = sum(
            mp.binomial(n, k) * p**k * (1 - p) ** (n - k) * factorials[k]
            for p, k in product(self.p, range(2, n + 1))
        )
        return n * super().entropy() + mean - factorials[n]

    def kl_divergence(self, q):
        return self.total_count * super().kl_divergence(q)


class RelaxedOneHotCategorical(WithClasses):
    def log_prob(self, x):
        p, x, heat = self.p[self.p > 0], x[self.p > 0], self.temperature
        size, terms = len(p), p * x**-heat
        own = (log(terms) - log(x)).sum() - size * mp.log(terms.sum())
        return mp.loggamma(size) + (size - 1) * mp.log(heat) + own


def log_beta(a):
    return lgamma(a).sum() - mp.loggamma(a.sum())


class Dirichlet(Oracle):
    def mean(self):
        return self.concentration / self.concentration.sum()

    def covariance(self):
        p = self.mean()
        return (np.diag(p) - np.outer(p, p)) / (self.concentration.sum() + 1)

    def mode(self):
        excess = self.concentration - 1
        return excess / excess.sum() if min(excess) > 0 else None

    def log_prob(self, x):
        return (self.concentration - 1) @ log(x) - log_beta(self.concentration)

    def _cross_entropy(self, b):
        a = self.concentration
        return log_beta(b) - (b - 1) @ (psi(a) - mp.digamma(a.sum()))

    def entropy(self):
        return self._cross_entropy(self.concentration)

    def kl_divergence(self, q):
        return self._cross_entropy(q.concentration) - self.entropy()


class DirichletMultinomial(Dirichlet):
    def mean(self):
        return self.total_count * super().mean()

    def covariance(self):
        n = self.total_count
        shares = Dirichlet(concentration=self.concentration)
        return n * (n + self.concentration.sum()) * shares.covariance()

    def log_prob(self, x):
        ways = mp.loggamma(self.total_count + 1) - lgamma(x + 1).sum()
        return ways + log_beta(self.concentration + x) - log_beta(self.concentration)


class Wishart(Oracle):
    def __init__(self, **fields):
        super().__init__(**fields)
        self.sigma = scale_of(fields)
        self.d = len(self.sigma)
        self.halves = np.array([(self.df - i) / 2 for i in range(self.d)])

    def mean(self):
        return self.df * self.sigma

    def variance(self):
        return self.df * (self.sigma**2 + np.outer(np.diag(self.sigma), np.diag(self.sigma)))

    def mode(self):
        return (self.df - self.d - 1) * self.sigma if self.df > self.d + 1 else None

    def _at(self, log_det_x, x):
        d, df = self.d, self.df
        norm = df / 2 * (d * mp.ln2 + log_det(self.sigma)) + d * (d - 1) * mp.log(mp.pi) / 4
        kernel = (df - d - 1) * log_det_x - np.trace(inverse(self.sigma) @ x)
        return kernel / 2 - norm - lgamma(self.halves).sum()

    def log_prob(self, x):
        return self._at(log_det(x), x)

    def _cross_entropy(self, q):
        return -q._at(psi(self.halves).sum() + self.d * mp.ln2 + log_det(self.sigma), self.mean())

    def entropy(self):
        return self._cross_entropy(self)

    def kl_divergence(self, q):
        return self._cross_entropy(q) - self.entropy()


class LKJCholesky(Oracle):
    def mode(self):
        return np.eye(int(self.dim), dtype=object) if self.concentration > 1 else None

    def log_prob(self, x):
        """The density of the correlation matrix, with the Jacobian of its factor."""
        d, eta = int(self.dim), self.concentration
        factors = (
            2 ** ((2 * eta - 2 + d - k) * (d - k))
            * mp.beta(b := eta + mp.mpf(d - k - 1) / 2, b) ** (d - k)
            for k in range(1, d)
        )
        powers = [2 * (eta - 1) + d - 1 - i for i in range(1, d)]
        return xlogy(powers, np.diag(x)[1:]) - mp.log(reduce(mp.fmul, factors, 1))


ORACLES = {
    "categorical": Categorical,
    "dirichlet": Dirichlet,
    "dirichlet_multinomial": DirichletMultinomial,
    "lkj_cholesky": LKJCholesky,
    "low_rank_multivariate_normal": MultivariateNormal,
    "multinomial": Multinomial,
    "multivariate_normal": MultivariateNormal,
    "multivariate_student_t": MultivariateStudentT,
    "one_hot_categorical": OneHotCategorical,
    "relaxed_one_hot_categorical": RelaxedOneHotCategorical,
    "wishart": Wishart,
}
