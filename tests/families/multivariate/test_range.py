"""Results that doubles can hold, though the squares and products on the way cannot be held."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.oracles.multivariate_cases import (
    AFFINE,
    LOC,
    OTHER,
    POINT,
    TRIL,
    case,
    low_rank,
    mixture,
    normal,
    student,
    transformed,
)
from tests.oracles.multivariate_standard import Problem
from tests.profiles import is_thorough
from tests.runtime.backends.gpu.backends import on_stand_in
from variate import MultivariateNormal, from_dict

LOADINGS = np.array([[1.0, 0.3], [0.5, -1], [-2.0, 0.7]])


def in_units(unit):
    point, loc, tril = (np.multiply(x, unit) for x in (POINT, LOC, TRIL))
    first, second = (normal(point, x, scale_tril=tril)[0] for x in (loc, point))
    yield "log_prob", student(3, scale_tril=tril)
    yield "prob", student(3, scale_matrix=np.multiply(OTHER, unit))
    yield "stddev", mixture(point, (1.0, first), (2.0, second))
    for operation in ("log_prob", "entropy", "stddev"):
        yield operation, low_rank(LOADINGS * unit, [0.5, 0.25, 1.5])
    scale = np.divide(AFFINE["scale"], unit)
    yield "variance", transformed(POINT, first, AFFINE | {"scale": scale * unit**0.1})


def t_pair(point, loc, df, tril):
    return case("multivariate_student_t", point, df=df, loc=loc, scale_tril=tril)


UNITS = [1e-300, 1e-160, 1e160, 1e300] if is_thorough() else [1e-170, 1e170]
NEARLY_CERTAIN = case("categorical", 1, logits=[-800.0, 0, -801, -805])
EXTREMES = [
    *(pair for unit in UNITS for pair in in_units(unit)),
    ("log_prob", normal([1e308, -1e308], [-1e308, 1e308], scale_tril=[[1e300, 0], [1e299, 1e300]])),
    ("log_prob", normal([1.5e154, 1], [0, 0], covariance_matrix=np.eye(2))),
    ("prob", normal([52e-200], [0], scale_tril=[[1e-200]])),
    ("prob", case("dirichlet", [0.25, 0.125, 0.625], concentration=[1e-200, 2e-200, 7e-200])),
    ("log_prob", t_pair([1e308, -1e307], [-1e308, 0], 2, [[1e-300, 0], [1e-300, 1e-300]])),
    ("log_prob", t_pair([1e300, 1e-30], [0, 0], 2, [[1, 0], [0, 1e-300]])),
    ("log_prob", t_pair([1e-170, 2e-170], [0, 0], 1e-300, [[1, 0], [0.5, 1]])),
    ("stddev", NEARLY_CERTAIN),
    ("skewness", NEARLY_CERTAIN),
    ("excess_kurtosis", case("categorical", 1, logits=[-500.0, 0, -501, -505])),
]
each_extreme = pytest.mark.parametrize(
    ("operation", "fields", "point"),
    [(name, fields, point if "prob" in name else None) for name, (fields, point) in EXTREMES],
    ids=[f"{fields['family']}-{name}" for name, (fields, _) in EXTREMES],
)


@each_extreme
def test_values_and_gradients(operation, fields, point):
    assert Problem(operation, fields, point).check(digits=1400 if is_thorough() else 800)


@each_extreme
def test_the_same_code_runs_on_the_gpu(operation, fields, point):
    def everything():
        arguments = [] if point is None else [[point, point]]
        result, gradient = from_dict(fields).gradient(operation, *arguments, cotangent=1)
        return result, *gradient.values()

    expected = everything()
    with on_stand_in(fusing=False):
        for got, want in zip(everything(), expected, strict=True):
            assert_allclose(got, want, rtol=1e-9)


def test_a_distance_out_of_range_gives_no_nan():
    narrow = MultivariateNormal([0, 0], scale_tril=[[1e-300, 0], [0, 1e-300]])
    assert narrow.log_prob([1e300, 1e300]) == -np.inf


@pytest.mark.parametrize(
    "change",
    [
        {"cov_diag": [2e-10, 1e-10, 3e-10]},
        {"cov_diag": [1.000001e-10] * 3, "cov_factor": LOADINGS + 1e-12},
        {"cov_factor": LOADINGS[:, :1]},
        None,
    ],
    ids=["far", "near", "rank", "dense"],
)
def test_divergences_of_a_nearly_singular_low_rank_normal(change):
    p, _ = low_rank(LOADINGS, [1e-10] * 3)
    q = p | change if change else normal(covariance_matrix=OTHER)[0]
    assert Problem("kl_divergence", p, q=q).check(digits=150)
    assert change or Problem("kl_divergence", q, q=p).check(digits=150)
