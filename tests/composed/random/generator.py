"""Random compositions, written as in a request, with round parameters and shared ends."""

from math import inf

from tests.oracles.composed import built, mixture, plain, transformed, truncated
from variate import FAMILIES, InvalidInput

_LOCS = (0, 0, 0, 1, 1, -1, 0.5, 3, -2.3)
_SCALES = (1, 1, 1, 2, 0.5, 0.1, 3.7, 10, 0.01, 100)
_SHAPES = (1, 1, 2, 2, 3, 0.5, 0.2, 1.5, 2.05, 4.1, 5, 30)
_CHOICES = {
    "loc": _LOCS,
    "scale": _SCALES,
    "rate": _SCALES,
    "low": (0, 0, -1, 0.5),
    "high": (1, 1, 2, 15),
    "probs": (0.5, 0.3, 0.01, 0.9),
    "total_count": (1, 5, 40, 1000),
}
_CONTINUOUS = (
    *["normal"] * 5, "laplace", "laplace", "pareto", "pareto", "uniform", "uniform", "gamma",
    "gamma", "exponential", "beta", "student_t", "log_normal", "logistic", "gumbel", "weibull",
    "cauchy", "half_normal", "half_cauchy", "lomax", "inverse_gamma", "chi2", "kumaraswamy",
    "log_logistic", "asymmetric_laplace", "generalized_pareto", "generalized_extreme_value",
    "fisher_snedecor", "continuous_bernoulli", "relaxed_bernoulli",
)  # fmt: skip
_DISCRETE = ("poisson", "poisson", "geometric", "binomial", "negative_binomial", "discrete_laplace")


def family(rng, discrete=False):
    name = rng.choice(_DISCRETE if discrete else _CONTINUOUS)
    names = [x for x in FAMILIES[name].parameters if x != "logits"]
    spec = plain(name, **{x: rng.choice(_CHOICES.get(x, _SHAPES)) for x in names})
    if name.startswith("generalized"):
        spec["concentration"] = rng.choice((0, 0.005, 0.2, -0.25, -1, 0.45, -2))
    if name == "log_normal":
        spec["scale"] = rng.choice((1, 1, 0.5, 2, 0.01))
    if name == "poisson":
        spec["rate"] = rng.choice((0.1, 1, 4, 30, 1000))
    return spec


def step(rng, base):
    """A transform that the base can take."""
    distribution = built(base)
    if distribution.discrete:
        return rng.choice((0, 0, 1, -3)), rng.choice((1, 2, 2, -1, 5, 10))
    affine = rng.choice(_LOCS), rng.choice((1, 2, -1, 0.2, -3))
    powers = [rng.choice((2, 0.5, -1, -0.5, 3))] * int(distribution.support.lower >= 0)
    # The exponential of a bulk beyond this is not a double.
    is_moderate = all(max(abs(built(x).icdf([0.25, 0.75]))) < 30 for x in parts_of(base))
    return rng.choice(
        [affine, affine, "softplus", *powers, *["exp", "sigmoid", "tanh"] * int(is_moderate)]
    )


def _bound(rng, distribution):
    level = rng.choice((0.01, 0.2, 0.5, 0.8, 0.99, 1e-12))
    quantile = getattr(distribution, rng.choice(("icdf", "isf")))(level)
    return rng.choice((0.0, 1.0, 2.0, *[float(f"{quantile:.3g}")] * 3))


def composition(rng, depth=2, discrete=False):
    """A valid distribution of up to this depth, whose parts' quartiles are distinct doubles."""
    while True:
        spec = _attempt(rng, depth, discrete)
        if _is_valid(spec) and (discrete or all(map(_is_resolved, parts_of(spec)))):
            return spec


def _is_resolved(spec):
    low, high = built(spec).icdf([0.25, 0.75])
    return 1e-9 * max(abs(low), abs(high)) < high - low < inf


def _attempt(rng, depth, discrete):
    if depth == 0:
        return family(rng, discrete)

    def part():
        return composition(rng, rng.randrange(depth), discrete)

    kind, base = rng.choice(("truncated", "transformed", "mixture")), part()
    if kind == "transformed":
        return transformed(base, step(rng, base))
    if kind == "mixture":
        parts = [base, *(part() for _ in range(rng.choice((1, 1, 2))))]
        return mixture(*((rng.choice((1, 1, 3, 0.3, 1e-3)), x) for x in parts))
    lower, upper = sorted(_bound(rng, built(rng.choice(parts_of(base)))) for _ in range(2))
    bounds = rng.choice(({"lower": lower}, {"upper": upper}, {"lower": lower, "upper": upper}))
    return truncated(base, **bounds)


def normals(rng):
    def normal():
        return plain(
            "normal", loc=round(rng.gauss(0, 3), 2), scale=round(10 ** rng.uniform(-1, 0.5), 2)
        )

    return mixture(*((round(rng.uniform(0.1, 1), 2), normal()) for _ in range(rng.randint(2, 3))))


def pair(rng, discrete=False):
    """p and q. Most have a finite divergence, since q is given mass wherever p has it."""
    if not discrete and rng.random() < 0.15:
        return normals(rng), normals(rng)
    p, other = (composition(rng, rng.choice((0, 1, 1, 2)), discrete) for _ in range(2))
    wide = plain("discrete_laplace", scale=30) if discrete else plain("cauchy", loc=0, scale=1)
    covers = [mixture((1, other), (rng.choice((1, 0.01)), x)) for x in (p, wide)]
    return p, rng.choice([other, other, *covers])


def families_in(spec):
    if spec["family"] == "mixture":
        return [x for each in spec["components"] for x in families_in(each["distribution"])]
    return families_in(spec["base"]) if "base" in spec else [spec]


def parts_of(spec):
    """The distributions without mixtures that this one is a mixture of."""
    if spec["family"] == "mixture":
        return [x for each in spec["components"] for x in parts_of(each["distribution"])]
    if "base" not in spec:
        return [spec]
    return [part for x in parts_of(spec["base"]) if _is_valid(part := spec | {"base": x})]


def _is_valid(spec):
    try:
        built(spec)
    except InvalidInput:
        return False
    return True
