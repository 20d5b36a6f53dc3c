"""Within a family, against the textbook's formulas in mpmath: from next door to far apart."""

import numpy as np
import pytest
from mpmath import mp

from variate import FAMILIES

pytestmark = pytest.mark.usefixtures("many_digits")


@pytest.fixture
def many_digits(names):
    with mp.workdps(250 if names == "logits" else 140):
        yield


def normal(m, s, n, t):
    return mp.log(t / s) + (s**2 + (m - n) ** 2) / (2 * t**2) - 0.5


def gamma(a, r, b, s):
    shapes = (a - b) * mp.psi(0, a) - mp.loggamma(a) + mp.loggamma(b)
    return shapes + b * mp.log(r / s) + a * (s - r) / r


def beta(a, b, c, d):
    means = (a - c) * mp.psi(0, a) + (b - d) * mp.psi(0, b) + (c - a + d - b) * mp.psi(0, a + b)
    return mp.log(mp.beta(c, d) / mp.beta(a, b)) + means


def gumbel(m, s, n, t):
    intensity = mp.exp((n - m) / t) * mp.gamma(1 + s / t)
    return mp.log(t / s) + mp.euler * (s / t - 1) + (m - n) / t + intensity - 1


def cauchy(m, s, n, t):
    return mp.log(((s + t) ** 2 + (m - n) ** 2) / (4 * s * t))


def laplace(m, s, n, t):
    return mp.log(t / s) + (abs(m - n) + s * mp.exp(-abs(m - n) / s)) / t - 1


def bernoulli(p, q):
    return p * mp.log(p / q) + (1 - p) * mp.log((1 - p) / (1 - q))


def tilted(s, t):
    mean = 1 / -mp.expm1(-s) - 1 / s
    return (s - t) * mean + mp.log(mp.expm1(t) / t * s / mp.expm1(s))


def logit(p):
    return mp.log(p / (1 - p))


PLACED = [(0.3, 2), (-7e5, 1e3), (1e-90, 3e-90)]
SIZES = [(2,), (1e-200,), (3e200,)]
SHAPES = [(3, 2), (1e-4, 50), (2e7, 1e-3), (0.7, 1e30)]
PROBS = [(0.3,), (1e-40,), (0.999,)]
LOGITS = [(-0.8,), (1e-5,), (45,), (-300,)]
# The names of the parameters, the formula, and values for p's.
TEXTBOOK = {
    ("normal", "loc scale"): (normal, PLACED),
    ("log_normal", "loc scale"): (normal, PLACED),
    ("half_normal", "scale"): (lambda s, t: normal(0, s, 0, t), SIZES),
    ("laplace", "loc scale"): (laplace, PLACED),
    ("cauchy", "loc scale"): (cauchy, PLACED),
    ("half_cauchy", "scale"): (lambda s, t: cauchy(0, s, 0, t), SIZES),
    ("gumbel", "loc scale"): (gumbel, PLACED[::2]),
    ("weibull", "scale concentration"): (
        lambda s, k, t, m: gumbel(-mp.log(s), 1 / k, -mp.log(t), 1 / m),
        [(2, 3), (1e-70, 0.02)],
    ),
    ("exponential", "rate"): (lambda r, s: gamma(1, r, 1, s), SIZES),
    ("gamma", "concentration rate"): (gamma, SHAPES),
    ("inverse_gamma", "concentration rate"): (gamma, SHAPES[:1]),
    ("chi2", "df"): (lambda m, n: gamma(m / 2, 1, n / 2, 1), [(3,), (1e-9,), (4e11,)]),
    ("beta", "concentration1 concentration0"): (
        beta,
        [(2, 5), (1e-9, 1), (3e8, 0.4), (2e6, 7e6), (1e-5, 3e-5), (0.5, 900)],
    ),
    ("pareto", "scale alpha"): (
        lambda s, a, t, b: b * mp.log(s / t) + mp.log(a / b) + b / a - 1,
        SHAPES,
    ),
    ("uniform", "high low"): (lambda b, a, d, c: mp.log((d - c) / (b - a)), [(-1, -3)]),
    ("continuous_bernoulli", "probs"): (lambda p, q: tilted(logit(p), logit(q)), PROBS),
    ("continuous_bernoulli", "logits"): (tilted, [*LOGITS, (3e9,), (3.1,)]),
    ("bernoulli", "probs"): (bernoulli, PROBS),
    ("bernoulli", "logits"): (lambda s, t: bernoulli(mp.sigmoid(s), mp.sigmoid(t)), LOGITS),
    ("geometric", "probs"): (lambda p, q: bernoulli(p, q) / p, PROBS),
    ("geometric", "logits"): (
        lambda s, t: bernoulli(mp.sigmoid(s), mp.sigmoid(t)) / mp.sigmoid(s),
        LOGITS,
    ),
    ("poisson", "rate"): (lambda r, s: r * mp.log(r / s) + s - r, SIZES),
}
# q's first parameter is p's over such a factor, and its second is p's times a power of that.
FACTORS = [1 + 1e-14, 1 + 1e-8, 1.001, 1.03, 1.2, 1.4, 3, 20]


def elasticity(formula, inputs, i):
    """A derivative times its input."""
    nudges = (1 + sign * mp.mpf(1e-50) for sign in (1, -1))
    above, below = (formula(*inputs[:i], inputs[i] * x, *inputs[i + 1 :]) for x in nudges)
    return float((above - below) / 2e-50)


@pytest.mark.parametrize(("family", "names"), TEXTBOOK)
def test_values_and_derivatives_keep_their_digits(family, names):
    formula, examples = TEXTBOOK[family, names]
    names = names.split()
    powers = [(-1,)] if len(names) == 1 else [(-1, 0.6), (-1, 0), (0, 1), (-0.3, -1)]
    rows = [
        (*start, *(x * factor**n for x, n in zip(start, power, strict=True)))
        for start in examples
        for factor in FACTORS
        for power in powers[: 3 if family == "uniform" else 4]
    ]
    rows += (
        [] if family in ("uniform", "pareto") else [r[len(names) :] + r[: len(names)] for r in rows]
    )
    columns = np.array(rows, float).T
    p, q = (
        FAMILIES[family](**dict(zip(names, half, strict=True))) for half in np.split(columns, 2)
    )
    result, gradient = p.gradient("kl_divergence", q)
    derivatives = np.array([gradient[f"{side}.{name}"] for side in "pq" for name in names])
    for row, value, found in zip(columns.T, result, derivatives.T, strict=True):
        exact = list(map(mp.mpf, row))
        truth = formula(*exact)
        assert value == pytest.approx(float(truth), rel=1e-12, abs=0), row
        true_derivatives = [elasticity(formula, exact, i) for i in range(len(exact))]
        assert found * row == pytest.approx(
            true_derivatives, rel=1e-10, abs=1e-40 * float(truth)
        ), row
