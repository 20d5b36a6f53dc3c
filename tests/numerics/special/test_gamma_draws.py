"""The paths of the gamma sampler that a sample of its values seldom shows."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from variate.numerics.arithmetic.dual import ONE, Dual
from variate.numerics.special.gamma_draws import GAMMA_UNIFORMS, gamma_draw


def test_draws_whose_first_attempt_is_rejected_have_the_same_law():
    uniforms = np.random.default_rng(1).random((GAMMA_UNIFORMS, 400_000))
    uniforms[0] = 1e-9
    with np.errstate(all="ignore"):
        draws = gamma_draw(np.float64(1), uniforms).value()
    assert stats.kstest(draws, "expon").pvalue > 1e-3


def test_logarithms_of_draws_go_far_past_underflow():
    shape = np.float64(1e-9)
    uniforms = np.random.default_rng(2).random((GAMMA_UNIFORMS, 20_000))
    with np.errstate(all="ignore"):
        logs = gamma_draw(Dual(shape, {"a": ONE}), uniforms).log()
    # As the shape vanishes, -shape·log X becomes a standard exponential variable.
    assert stats.kstest(-shape * logs.value, "expon").pvalue > 1e-3
    assert_allclose(logs.tangents["a"], (-np.euler_gamma - logs.value) / shape, rtol=1e-10)
