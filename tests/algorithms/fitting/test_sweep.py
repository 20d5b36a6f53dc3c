"""No fit is refused where a multi-start optimiser finds a peak, and none loses to it."""

from itertools import product

import pytest

from tests.algorithms.fitting.rivals import KINDS, SCALINGS, SIZES, make_case, verdict
from tests.profiles import is_thorough
from variate import FAMILIES

# The quick run takes a family or two for each way that the engine has to a maximum.
_QUICK = (
    "normal poisson binomial uniform pareto laplace asymmetric_laplace gamma weibull cauchy "
    "lomax student_t generalized_pareto relaxed_bernoulli negative_binomial "
    "discrete_uniform"
)
FITTED = [
    family
    for name, family in FAMILIES.items()
    if name in _QUICK.split() or (is_thorough() and "fit" in family.formulas.operations)
]


@pytest.mark.parametrize(
    ("name", "kind", "size", "seed"),
    [
        pytest.param("pert", "survivors", 30, 44310, id="a peak beside a corner"),
        pytest.param("skew_normal", "plain", 30, 118601, id="a limit that outruns the digits"),
    ],
)
def test_a_hard_case_of_the_thorough_run(name, kind, size, seed):
    case = make_case(FAMILIES[name], kind, size, SCALINGS[seed % len(SCALINGS)], seed)
    assert verdict(case, seed) is None


@pytest.mark.parametrize("family", FITTED, ids=lambda family: family.family)
def test_a_fit_against_a_multi_start_optimiser(family):
    number = sum(family.family.encode())
    # Every kind at every size, with the scalings in rotation. The quick run takes one of those.
    cases = list(enumerate(product(KINDS, SIZES), start=100 * number))
    for seed, (kind, size) in cases if is_thorough() else [cases[number % len(cases)]]:
        case = make_case(family, kind, size, SCALINGS[seed % len(SCALINGS)], seed)
        assert verdict(case, seed) is None, (kind, size, seed)
