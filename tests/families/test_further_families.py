"""Edges that the generic suite's differences cannot reach, and limits that are other families."""

from math import inf, log

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from variate import (
    Beta,
    Burr,
    Gamma,
    GeneralizedGamma,
    GeneralizedNormal,
    InvalidInput,
    Laplace,
    LogLogistic,
    Lomax,
    Normal,
    Pert,
    Rayleigh,
    SkewNormal,
    StudentT,
    Triangular,
    TwoPieceStudentT,
    Weibull,
)
from variate.core.operations import POINTS, QUANTILES, STATISTICS

LEVELS = [1e-200, 1e-9, 0.3, 0.8, 1 - 1e-9]


@pytest.mark.parametrize(
    ("distribution", "same"),
    [
        (SkewNormal(1, 2, 0), Normal(1, 2)),
        (GeneralizedNormal(1, 2, 2), Normal(1, 2**0.5)),
        (GeneralizedNormal(1, 2, 1), Laplace(1, 2)),
        (TwoPieceStudentT(7, 1, 2, 1), StudentT(7, 1, 2)),
        (GeneralizedGamma(2, 3, 1), Gamma(3, 0.5)),
        (GeneralizedGamma(2, 1, 3), Weibull(2, 3)),
        (Rayleigh(1), Weibull(2**0.5, 2)),
        (Burr(2, 1, 5), Lomax(2, 5)),
        (Burr(2, 5, 1), LogLogistic(2, 5)),
        (Triangular(0, 0, 1), Beta(1, 2)),
        (Triangular(0, 1, 1), Beta(2, 1)),
        (Pert(0, 0, 1), Beta(1, 5)),
        (Pert(0, 1, 1), Beta(5, 1)),
    ],
    ids=repr,
)
def test_a_special_case_is_the_other_family(distribution, same):
    points = [*same.icdf(LEVELS), *same.support[:2]]
    for names, at in [(POINTS, points), (QUANTILES, [0, *LEVELS, 1]), (STATISTICS, None)]:
        want = same.evaluate(names, at)
        for name, got in distribution.evaluate(names, at).items():
            assert_allclose(got, want[name], rtol=1e-11, atol=1e-14 * (at is None), err_msg=name)


@pytest.mark.parametrize("family", [Triangular, Pert])
@pytest.mark.parametrize(("peak", "inward"), [(1.0, 1), (3.0, -1)])
def test_a_peak_on_an_end_has_the_derivatives_from_inside(family, peak, inward):
    on_end, beside = family(1, peak, 3), family(1, peak + inward * 1e-10, 3)
    arguments = dict.fromkeys(POINTS, ([1.5, 2.9],)) | dict.fromkeys(QUANTILES, ([0.1, 0.9],))
    for name, given in (arguments | dict.fromkeys(STATISTICS, ())).items():
        got, want = (each.gradient(name, *given).gradient for each in (on_end, beside))
        assert_allclose([*got.values()], [*want.values()], rtol=1e-6, atol=1e-8, err_msg=name)


def test_a_right_triangle_has_its_height_on_its_end():
    assert_array_equal(
        Triangular(0, [0, 1], 1).log_prob([[0], [1]]), [[log(2), -inf], [-inf, log(2)]]
    )


@pytest.mark.parametrize("family", [Triangular, Pert])
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ((0, -1, 1), "peak must be at least low"),
        ((0, 2, 1), "peak must be at most high"),
        ((1, 1, 1), "high must be greater than low"),
    ],
)
def test_three_points_out_of_order_are_refused(family, parameters, message):
    with pytest.raises(InvalidInput, match=message):
        family(*parameters)


@pytest.mark.parametrize("family", [Triangular, Pert])
@pytest.mark.parametrize("peak", [2.0, 5.0])
def test_data_that_peak_on_an_end_have_a_fit(family, peak):
    truth = family(2, peak, 5)
    for seed in range(2):
        values = truth.sample(200, seed=seed)
        assert family.fit(values).log_likelihood >= truth.log_likelihood(values)


@pytest.mark.parametrize(("family", "fixed"), [(Triangular, {}), (Pert, {}), (Pert, {"low": 0.0})])
def test_data_that_fall_steeply_have_their_peak_on_the_lower_end(family, fixed):
    values = Gamma(0.8, 1).sample(300, seed=1)
    fit = family.fit(values, fixed=fixed)
    assert fit.parameters["peak"] == fit.parameters["low"] == fixed.get("low", values.min())
    assert fit.standard_error["peak"] is None
    assert fit.standard_error["high"] > 0
    score = fit.distribution.gradient("log_likelihood", values, wrt=["high"]).gradient["high"]
    assert abs(score) < 1e-6


def test_moments_that_do_not_exist_are_not_numbers():
    found = Burr(1, 2, [0.5, 1, 1.5, 2]).evaluate(
        ["mean", "variance", "skewness", "excess_kurtosis"]
    )
    assert_array_equal(np.isfinite([*found.values()]), np.triu(np.ones((4, 4), bool), 1))
