"""No fit is refused where a multi-start optimiser finds a peak, and none loses to it."""

from itertools import product

import pytest

from tests.algorithms.fitting.rivals import KINDS, SCALINGS, SIZES, make_case, verdict
from tests.profiles import is_thorough
from variate import FAMILIES

FITTED = [f for f in FAMILIES.values() if f.parameters and "fit" in f.formulas.operations]


@pytest.mark.parametrize("family", FITTED, ids=lambda family: family.family)
def test_a_fit_against_a_multi_start_optimiser(family):
    number = sum(family.family.encode())
    # Every kind at every size, with the scalings in rotation. The quick run takes one of those.
    cases = list(enumerate(product(KINDS, SIZES), start=100 * number))
    for seed, (kind, size) in cases if is_thorough() else [cases[number % len(cases)]]:
        case = make_case(family, kind, size, SCALINGS[seed % len(SCALINGS)], seed)
        assert verdict(case, seed) is None, (kind, size, seed)
