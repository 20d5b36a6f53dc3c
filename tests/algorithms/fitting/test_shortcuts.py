"""Fits that skip work, or end on a corner, still find the highest peak."""

import numpy as np
import pytest

from variate import NoncentralT, Pert, Triangular
from variate.core.dataset import Dataset


def test_the_noncentral_ts_equations_agree_with_the_search():
    value = NoncentralT([[1.5], [4], [8]], [[-3], [0], [2]]).sample(1000, seed=1)[..., 0].T
    fits = NoncentralT.fit(value)
    for row, x in enumerate(value):
        alone = NoncentralT.fit(x)
        for name, error in alone.standard_error.items():
            assert fits.parameters[name][row] == pytest.approx(alone.parameters[name], rel=1e-8)
            assert fits.standard_error[name][row] == pytest.approx(error, rel=1e-6)


@pytest.mark.parametrize("family", [Triangular, Pert])
@pytest.mark.parametrize("is_upper", [False, True])
def test_a_corners_ceiling_is_a_little_above_its_best_fit(family, is_upper):
    value = family(0, is_upper, 1).sample(300, seed=2)
    end, edge = ("high", value.max()) if is_upper else ("low", value.min())
    best = family.fit(value, fixed={"peak": edge, end: edge}).log_likelihood / len(value)
    ceiling = family.formulas.estimate(Dataset(value), {}).corner_ceiling(is_upper)
    assert best < ceiling < best + 0.3


@pytest.mark.parametrize("shapes", [(2, 4), (1, 1), (0.7, 0.7), (1, 3)])
def test_no_observed_value_is_a_better_peak_for_a_triangle(shapes):
    value = np.random.default_rng(3).beta(*shapes, 150)
    peaks = np.sort(value)[1:-1, None]
    each = Triangular.fit(np.tile(value, (len(peaks), 1)), fixed={"peak": peaks})
    assert Triangular.fit(value).log_likelihood >= each.log_likelihood.max() - 1e-9


@pytest.mark.parametrize(
    ("seed", "rival"), [(3, (0.000351, 0.0088, 1.0445)), (105, (0.000839, 0.0121, 0.897))]
)
def test_a_corner_does_not_hide_a_narrow_peak_beside_it(seed, rival):
    value = Pert(0, 0.01, 1).sample(300, seed=seed)
    assert Pert.fit(value).log_likelihood >= Pert(*rival).log_likelihood(value)
