import numpy as np
import pytest
from mpmath import mp

from variate.numerics.arithmetic.dual import ONE, Dual
from variate.numerics.special.normal import normal_cdf, normal_quantile_from_log


def test_the_cdf_through_the_middle_and_out_of_it():
    z = np.linspace(-3, 3, 241)
    with mp.workdps(30):
        assert normal_cdf(z) == pytest.approx([float(mp.ncdf(x)) for x in z], rel=5e-14, abs=0)


@pytest.mark.parametrize("z", [30, 3, 0.4, -1, -6, -37, -38, -500, -3e4, -1e9])
def test_a_quantile_from_its_logarithm(z):
    with mp.workdps(400), np.errstate(all="ignore"):
        log_p, derivative = float(mp.log(mp.ncdf(z))), float(mp.ncdf(z) / mp.npdf(z))
        got = normal_quantile_from_log(Dual(np.float64(log_p), {"log_p": ONE}))
    assert got.value == pytest.approx(z, rel=2e-15)
    assert got.tangents["log_p"] == pytest.approx(derivative, rel=1e-12)
