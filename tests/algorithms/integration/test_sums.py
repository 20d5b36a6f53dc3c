import numpy as np
import pytest
from mpmath import mp

from variate.algorithms.integration.evaluator import Term
from variate.algorithms.integration.sums import add_up
from variate.core.support import Lattice
from variate.numerics.arithmetic.dual import ONE, Dual
from variate.numerics.arithmetic.elementary import exp

COUNTS = np.array([1, 2, 3, 255, 256, 257, 511, 513, 10_001, 2.0**52])


def total(function, first, last, *arguments, **options):
    def terms(k, *arguments):
        return [Term(function(k.anchor, *arguments))]

    return add_up(terms, first, last, [], *arguments, **options)[0]


def test_a_sum_of_any_length_is_right():
    want = [float(mp.harmonic(n)) for n in COUNTS]
    assert total(lambda k: 1 / k, 1.0, COUNTS) == pytest.approx(want, rel=1e-14)


def test_a_sum_has_derivatives():
    found = total(lambda k, rate: exp(-rate * k), 0.0, 1e8, Dual(np.float64(1e-6), {"rate": ONE}))
    expected = -1 / np.expm1(-1e-6), -0.25 / np.sinh(5e-7) ** 2
    assert (found.value, found.tangents["rate"]) == pytest.approx(expected, rel=1e-13)


def test_a_kink_far_from_the_ends_is_found():
    want = abs(np.arange(100_000) - 40_001).sum()
    assert total(lambda k: abs(k - 40_001), 0.0, 99_999.0) == pytest.approx(want, rel=1e-10)


def test_alternating_terms_are_right_or_nan_without_a_lattice():
    found = total(lambda k: 1 + k % 2, 0.0, np.array([999.0, 9999.0, 1e9 - 1]))
    assert found[:2] == pytest.approx([1500, 15_000], rel=1e-13)
    assert np.isnan(found[2])


@pytest.mark.parametrize("step", [2, 10, 12, 1000])
def test_terms_that_are_heaped_on_a_lattice(step):
    lattices = [Lattice(), Lattice(3.0, float(step))]
    found = total(lambda k: 1.0 + (k % step == 3 % step), 0.0, 6e5 - 1, lattices=lattices)
    assert found == pytest.approx(6e5 + 6e5 / step, rel=1e-13)


def test_a_sum_with_too_many_residue_classes_is_nan():
    assert np.isnan(total(lambda k: 1 / k, 1.0, 1e14, lattices=[Lattice(), Lattice(0.0, 1e7)]))
