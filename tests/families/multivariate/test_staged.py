"""The compiled loops of independent variables, against the same formulas on NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from variate import Gamma, Independent, Laplace, Normal, Pareto
from variate.numerics.caching import BoundedCache
from variate.numerics.jit.background import wait_for_compiler
from variate.numerics.multivariate import elementwise, staged


@pytest.mark.parametrize(
    ("family", "shapes", "length"),
    [
        (Normal, [(20,), (20,)], 20),
        (Laplace, [(9, 3), ()], 3),
        (Pareto, [(9, 1), (20,)], 20),
        (Gamma, [(3,), (9, 3)], 3),
    ],
)
def test_the_loops_give_the_bits_that_numpy_gives(family, shapes, length, monkeypatch):
    random = np.random.default_rng(0)
    joint = Independent(family(*(random.uniform(0.5, 3, shape) for shape in shapes)), 1)
    counts = () if joint.batch_shape else (9,)
    usual = joint.sample(counts, seed=0)
    odd, huge = usual.copy(), usual.copy()
    odd[0, 0], odd[1, 1], odd[2, 2], huge[3, 0] = -1, np.inf, 0, 1e300
    cotangent = random.normal(size=9)

    def everything():
        found = [joint.sample(counts, seed=0)]
        for points in (usual, odd, huge):
            result, gradient = joint.gradient("log_prob", points, cotangent=cotangent)
            found += [joint.log_prob(points), result, *gradient.values()]
        wait_for_compiler()
        return found

    assert usual.shape == (9, length)
    monkeypatch.setattr(staged, "_stages", BoundedCache())
    monkeypatch.setattr(staged, "_NUMBERS_BEFORE_COMPILING", np.inf)
    expected = everything()
    monkeypatch.setattr(staged, "_NUMBERS_BEFORE_COMPILING", 0)
    for _ in range(3):
        for got, want in zip(everything(), expected, strict=True):
            assert_array_equal(got, want)
    assert len(staged._stages) >= 3
    assert all(staged._stages.values())


@pytest.mark.parametrize("shape", [(40, 7), (2, 150), (3, 30, 4)])
def test_numpy_takes_a_large_tile_in_parts(shape, monkeypatch):
    random = np.random.default_rng(0)
    base = Normal(random.normal(size=shape[-1]), random.uniform(1, 2, (*shape[:-1], 1)))
    points = random.normal(size=shape)
    monkeypatch.setattr(elementwise, "_FEW_AT_ONCE", 50)
    result, found = Independent(base, 1).gradient("log_prob", points, cotangent=1)
    terms, expected = base.gradient("log_prob", points, cotangent=1)
    assert_allclose(result, terms.sum(-1), rtol=1e-14)
    for name, x in expected.items():
        assert_allclose(found.get(f"base.{name}", found["value"]), x, rtol=1e-12, atol=1e-14)
