"""The von Mises, Rice and noncentral χ² families: huge parameters, and faults reported in SciPy."""

from math import pi

import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_allclose

from tests.families.draws import assert_fit_the_cdf
from tests.oracles import ORACLES
from tests.oracles.standard import shortfalls
from variate import (
    Affine,
    Chi2,
    Mixture,
    NoncentralChi2,
    Normal,
    Rayleigh,
    Rice,
    Transformed,
    Truncated,
    VonMises,
    kl_divergence,
)

MOMENTS = ("mean", "variance", "skewness", "excess_kurtosis")
# Each is a kind of fault that was reported: a Bessel function that overflows or underflows.
REPORTED = [
    ("von_mises", (0, 800), "prob", 0.1),
    ("von_mises", (0, 1e15), "log_prob", 3.0),
    ("von_mises", (0.25, 2), "log_prob", 1e6),
    ("rice", (1e4, 1), "prob", 1e4),
    ("noncentral_chi2", (2000, 1e-3), "log_prob", 1.0),
    ("noncentral_chi2", (3, 1e9), "log_prob", 1e9),
    ("noncentral_chi2", (7, 500), "log_cdf", 1.0),
    ("noncentral_chi2", (2.5, 0), "log_sf", 3000.0),
]


@pytest.mark.parametrize(("name", "numbers", "operation", "x"), REPORTED)
def test_reported_faults(name, numbers, operation, x):
    oracle = ORACLES[name]
    parameters = dict(zip(oracle.family.parameters, map(float, numbers), strict=True))
    assert shortfalls(oracle, operation, parameters, [x]) == []


@pytest.mark.parametrize("root", [8, 150, 2**20])
def test_one_degree_of_freedom_is_a_squared_normal(root):
    z = np.array([-7, -1, 0, 0.25, 9, 30])
    got = NoncentralChi2(1, root**2).evaluate(["cdf", "sf"], (root + z) ** 2)
    with mp.workdps(40):
        below = [float(mp.ncdf(w) - mp.ncdf(-w - 2 * root)) for w in z]
        above = [float(mp.ncdf(-w) + mp.ncdf(-w - 2 * root)) for w in z]
    assert_allclose([got["cdf"], got["sf"]], [below, above], rtol=1e-12)


@pytest.mark.parametrize(
    ("wide", "limit"),
    [
        (VonMises(0, 1e20), Normal(0, 1e-10)),
        (Rice(0, 2), Rayleigh(2)),
        (NoncentralChi2(1e7, 0), Chi2(1e7)),
    ],
    ids=repr,
)
def test_limits(wide, limit):
    levels = [1e-300, 1e-9, 0.3, 0.9]
    assert_allclose(wide.icdf(levels), limit.icdf(levels), rtol=1e-12)
    assert_allclose(wide.isf(levels), limit.isf(levels), rtol=1e-12)
    assert wide.variance == pytest.approx(limit.variance, rel=1e-9, abs=0)
    assert_fit_the_cdf(limit, wide.sample(20_000, seed=1))


def test_a_distant_rice_is_nearly_normal():
    # SciPy's median stopped growing at a distance of 100.
    distance = np.array([140, 1e4, 1e7])
    far = Rice(distance, 1)
    assert_allclose([far.median, far.mean], [distance + 0.5 / distance] * 2, rtol=1e-9)


def test_a_fit_takes_angles_modulo_a_turn():
    angles = VonMises(3, 4).sample(500, seed=1)
    turns = 2 * pi * (np.arange(500) % 7 - 3)
    plain, wrapped = (VonMises.fit(x).parameters for x in (angles, angles + turns))
    assert wrapped == pytest.approx(plain, rel=1e-9)
    assert plain["loc"] % (2 * pi) == pytest.approx(np.angle(np.exp(1j * angles).sum()) % (2 * pi))


def test_a_truncation_covers_one_turn():
    half = Truncated(VonMises(0, 2), lower=0)
    assert half.variance + half.mean**2 == pytest.approx(VonMises(0, 2).variance, rel=1e-9)
    assert half.prob(7) == 0


@pytest.mark.parametrize(
    "composed",
    [
        Mixture([(0.3, VonMises(3, 2)), (0.7, Normal(0, 2))]),
        Transformed(VonMises(1, 0.5), Affine(0, 2)),
    ],
    ids=["mixture", "transformed"],
)
def test_a_composition_has_the_density_of_its_cdf(composed):
    x = np.linspace(-11, 11, 12)
    assert_allclose(composed.prob(x), composed.gradient("cdf", x).gradient["value"], rtol=1e-12)


def test_a_mixture_of_angles_goes_round_the_circle():
    mixture = Mixture([(0.5, VonMises(3, 4)), (0.5, VonMises(0.5, 9))])
    x = np.array([-3, -1, 0.5, 3])
    assert_allclose(mixture.log_prob(x + 2 * pi), mixture.log_prob(x), rtol=1e-13)
    assert mixture.log_likelihood(x - 4 * pi) == pytest.approx(mixture.log_prob(x).sum(), rel=1e-13)
    # Its quantiles are numbers, on which each component covers one turn.
    points, gradient = mixture.gradient("icdf", [1e-9, 0.5, 0.999])
    assert_allclose(gradient["value"] * mixture.gradient("cdf", points).gradient["value"], 1)


@pytest.mark.parametrize("name", ["rice", "von_mises"])
def test_fitted_moments_hold_over_their_whole_range(name):
    oracle = ORACLES[name]
    key = next(iter(oracle.typical[0].keys() - {"loc", "scale"}))
    for size in [1e-3, 0.7, 4.0, 8.5, 13.0, 40.0, 1e3]:
        parameters = oracle.typical[0] | {key: size}
        assert [text for x in MOMENTS for text in shortfalls(oracle, x, parameters)] == []


@pytest.mark.parametrize(
    ("a", "b", "turn"), [(2, 5, 3.0), (1e-6, 3e-6, 0), (20, 20 + 2**-20, 0), (1e8, 1.05e8, 1e-4)]
)
def test_a_divergence_goes_round_the_circle(a, b, turn):
    def exact(a):
        mean = mp.besseli(1, a) / mp.besseli(0, a)
        return mp.log(mp.besseli(0, b) / mp.besseli(0, a)) + mean * (a - b * mp.cos(turn))

    p, q = VonMises(0, a), VonMises(turn, b)
    derivative = p.gradient("kl_divergence", q).gradient["p.concentration"]
    with mp.workdps(60):
        assert_allclose(kl_divergence(p, q), float(exact(mp.mpf(a))), rtol=1e-12)
        assert_allclose(derivative, float(mp.diff(exact, a)), rtol=1e-10)
