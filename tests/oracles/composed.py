"""Compositions in exact arithmetic, from the families' oracles, and written as in a request."""

import json
from functools import reduce

import pytest
from mpmath import mp

from tests.oracles.base import ORACLES
from tests.profiles import is_thorough
from variate import COMPOSITIONS, FAMILIES, TRANSFORMS


def for_each(names, cases, expensive=()):
    """Runs a test on each of the named cases. The expensive ones are for the thorough profile."""
    chosen = {name: case for name, case in cases.items() if is_thorough() or name not in expensive}
    return pytest.mark.parametrize(names, chosen.values(), ids=chosen)


def plain(family, **parameters):
    return {"family": family, **parameters}


NORMAL = plain("normal", loc=0.0, scale=1.0)
LAPLACE = plain("laplace", loc=0.5, scale=2.0)
POISSON = plain("poisson", rate=3.5)


def truncated(base, **bounds):
    return {"family": "truncated", "base": base, **bounds}


def transformed(base, *steps):
    """A step is a type, a power's exponent, or an affine map's loc and scale."""

    def spelt(step):
        if isinstance(step, tuple):
            return {"type": "affine", "loc": step[0], "scale": step[1]}
        return {"type": step} if isinstance(step, str) else {"type": "power", "exponent": step}

    return {"family": "transformed", "base": base, "transforms": list(map(spelt, steps))}


def mixture(*pairs):
    components = [{"weight": weight, "distribution": part} for weight, part in pairs]
    return {"family": "mixture", "components": components}


def built(node, **options):
    """The library's distribution for a request's."""
    if isinstance(node, list) and node and isinstance(node[0], dict):
        return [built(item, **options) for item in node]
    if not isinstance(node, dict):
        return node
    fields = {name: built(field, **options) for name, field in node.items()}
    if "family" in fields:
        return (FAMILIES | COMPOSITIONS)[fields.pop("family")](**fields, **options)
    return TRANSFORMS[fields.pop("type")](**fields) if "type" in fields else tuple(fields.values())


def derivative(function, request, path):
    """The derivative of `function(request)` in the number at a dotted path."""
    *keys, last = (int(key) if key.isdigit() else key for key in path.split("."))

    def moved(direction):
        copy = json.loads(json.dumps(request))
        holder = reduce(lambda node, key: node[key], keys, copy)
        step = mp.ldexp(abs(holder[last]) or 1, -mp.prec // 3)
        holder[last] += direction * step
        return function(copy) / (2 * step)

    return moved(1) - moved(-1)


def exact(node):
    kinds = {"truncated": _Truncated, "transformed": _Transformed, "mixture": _Mixture}
    return kinds.get(node["family"], _Plain)(node)


class _Exact:
    """`between(a, b)` is P(a ≤ X ≤ b), `ends` the support's, and `cuts` where to split a range."""

    def cdf(self, x):
        return self.between(-mp.inf, x)

    def sf(self, x):
        return self.between(mp.floor(x) + 1 if self.discrete else x, mp.inf)

    def log_prob(self, x):
        return mp.log(self.prob(x))

    def log_cdf(self, x):
        return mp.log(self.cdf(x))

    def log_sf(self, x):
        return mp.log(self.sf(x))

    def expect(self, function):
        lower, upper = self.ends
        if self.discrete:
            points = range(int(max(lower, -150)), int(min(upper, 150)) + 1)
            return mp.fsum(function(k) * p for k in map(mp.mpf, points) if (p := self.prob(k)))
        cuts = sorted({lower, upper, *(x for x in self.cuts if lower < x < upper)})
        return mp.quad(lambda x: function(x) * p if (p := self.prob(x)) else 0, cuts)

    def mean(self):
        return self.expect(lambda x: x)

    def central(self, order):
        mean = self.mean()
        return self.expect(lambda x: (x - mean) ** order)

    def variance(self):
        return self.central(2)

    def skewness(self):
        return self.central(3) / self.variance() ** 1.5

    def excess_kurtosis(self):
        return self.central(4) / self.variance() ** 2 - 3

    def entropy(self):
        return -self.expect(self.log_prob)


class _Plain(_Exact):
    def __init__(self, node):
        oracle = ORACLES[node["family"]]
        self.oracle = oracle(**{name: x for name, x in node.items() if name != "family"})
        self.discrete, self.ends = oracle.family.discrete, tuple(map(mp.mpf, self.oracle.support()))
        self.cuts = [*self.ends, *([mp.mpf(node["loc"])] if "loc" in node else [])]

    def prob(self, x):
        lower, upper = self.ends
        inside = lower <= x <= upper and x == mp.floor(x) if self.discrete else lower < x < upper
        return self.oracle.prob(x) if inside else mp.zero

    def between(self, a, b):
        a, b = (mp.ceil(a) - 1, mp.floor(b)) if self.discrete else (a, b)
        if a >= b:
            return mp.zero
        (below_a, above_a), (below_b, above_b) = self._tails(a), self._tails(b)
        return above_a - above_b if above_a < 0.5 else below_b - below_a

    def _tails(self, x):
        lower, upper = self.ends
        if x < lower or (x == lower and (not self.discrete or mp.isinf(x))):
            return mp.zero, mp.one
        return (mp.one, mp.zero) if x >= upper else (self.oracle.cdf(x), self.oracle.sf(x))


class _Truncated(_Exact):
    def __init__(self, node):
        self.base = base = exact(node["base"])
        self.discrete, self.cuts = base.discrete, base.cuts
        lower, upper = mp.mpf(node.get("lower", -mp.inf)), mp.mpf(node.get("upper", mp.inf))
        self.ends = max(lower, base.ends[0]), min(upper, base.ends[1])
        self.cuts = [*base.cuts, *self.ends]
        self.mass = base.between(*self.ends)

    def prob(self, x):
        return self.base.prob(x) / self.mass if self.ends[0] <= x <= self.ends[1] else mp.zero

    def between(self, a, b):
        return self.base.between(max(a, self.ends[0]), min(b, self.ends[1])) / self.mass


def _maps(step):
    """A transform, its inverse, and the derivative of that."""
    if step["type"] == "affine":
        loc, scale = mp.mpf(step["loc"]), mp.mpf(step["scale"])
        return lambda x: loc + scale * x, lambda y: (y - loc) / scale, lambda y: 1 / scale
    if step["type"] == "power":
        n = mp.mpf(step["exponent"])
        return (
            lambda x: x**n if x or n > 0 else mp.inf,
            lambda y: y ** (1 / n),
            lambda y: y ** (1 / n - 1) / n,
        )
    return {
        "exp": (mp.exp, mp.log, lambda y: 1 / y),
        "sigmoid": (mp.sigmoid, lambda y: mp.log(y / (1 - y)), lambda y: 1 / (y * (1 - y))),
        "tanh": (mp.tanh, mp.atanh, lambda y: 1 / (1 - y * y)),
        "softplus": (
            lambda x: mp.log1p(mp.exp(x)),
            lambda y: mp.log(mp.expm1(y)),
            lambda y: -1 / mp.expm1(-y),
        ),
    }[step["type"]]


class _Transformed(_Exact):
    def __init__(self, node):
        *earlier, last = node["transforms"]
        self.base = base = exact(node | {"transforms": earlier} if earlier else node["base"])
        self.forward, self.inverse, self.stretch = _maps(last)
        self.discrete, self.cuts = base.discrete, [*map(self.forward, base.cuts)]
        self.ends, self.origins = zip(*sorted((self.forward(x), x) for x in base.ends), strict=True)

    def prob(self, y):
        if self.discrete:
            return self.base.prob(self.inverse(y))
        inside = self.ends[0] < y < self.ends[1]
        return self.base.prob(self.inverse(y)) * abs(self.stretch(y)) if inside else mp.zero

    def between(self, a, b):
        if a > b or b < self.ends[0] or a > self.ends[1]:
            return mp.zero
        return self.base.between(*sorted(map(self._origin, (a, b))))

    def _origin(self, y):
        if self.ends[0] < y < self.ends[1]:
            return self.inverse(y)
        return self.origins[y >= self.ends[1]]


class _Mixture(_Exact):
    def __init__(self, node):
        total = mp.fsum(each["weight"] for each in node["components"])
        self.parts = [(c["weight"] / total, exact(c["distribution"])) for c in node["components"]]
        self.discrete = self.parts[0][1].discrete
        self.cuts = [x for _, part in self.parts for x in part.cuts]
        ends = [x for _, part in self.parts for x in part.ends]
        self.ends = min(ends), max(ends)

    def prob(self, x):
        return mp.fsum(share * part.prob(x) for share, part in self.parts)

    def between(self, a, b):
        return mp.fsum(share * part.between(a, b) for share, part in self.parts)
