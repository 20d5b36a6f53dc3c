"""Batches and groups give what single fits give, and one data set's failure is its own."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.algorithms.fitting.rivals import KINDS, make_case
from tests.algorithms.fitting.test_sweep import FITTED
from tests.profiles import is_thorough
from variate import Binomial, Gamma, InvalidInput, Laplace, Lomax, Normal, Poisson, Weibull


@pytest.mark.parametrize(
    ("family", "kind"),
    [
        pytest.param(family, kind, id=f"{family.family}-{kind}")
        for family in FITTED
        for kind in (KINDS if is_thorough() else KINDS[:3])
        if is_thorough() or kind != "censored" or family.formulas.costs.get("log_sf", 0) < 100
    ],
)
def test_shuffled_groups_equal_single_fits(family, kind):
    cases = [make_case(family, kind, 60 + 9 * seed, (0, 1), seed) for seed in range(3)]
    cases = [case._replace(fixed=cases[0].fixed) for case in cases]
    keys = np.repeat([7, -2, 40], [len(case.rows["value"]) for case in cases])
    order = np.random.default_rng(0).permutation(len(keys))
    rows = {
        k: np.concatenate([np.resize(case.rows[k], case.rows["value"].shape) for case in cases])[
            order
        ]
        for k in cases[0].rows
    }
    fits = family.fit(**rows, fixed=cases[0].fixed, group_by=keys[order])
    assert fits.keys["group"].tolist() == list(dict.fromkeys(keys[order].tolist()))
    table = {name: column.tolist() for name, column in fits.columns().items()}
    for key, case in zip([7, -2, 40], cases, strict=True):
        row = {name: column[table["group"].index(key)] for name, column in table.items()}
        if row["error"]:
            with pytest.raises(InvalidInput, match="no maximum"):
                family.fit(**case.rows, fixed=case.fixed)
            continue
        # Naming a parameter in bounds keeps a single fit to the form that groups always have.
        form = {"probs": [None, None]} if "probs" in row else None
        fit = family.fit(**case.rows, fixed=case.fixed, bounds=form)
        want = fit.parameters | {f"se_{k}": x for k, x in fit.standard_error.items()}
        want |= {"log_likelihood": fit.log_likelihood, "bic": fit.bic, "n": fit.n}
        for name, x in want.items():
            assert row[name] is None if x is None else row[name] == pytest.approx(x, rel=1e-6)


@pytest.mark.parametrize("column", [pl.Series, pa.array, lambda x: pd.Series(x, dtype="Int64")])
def test_long_integer_keys_stay_apart_beside_a_null(column):
    fits = Poisson.fit([1, 2, 3, 4], group_by=column([2**60, 2**60 + 1, None, 2**60]))
    assert fits.keys["group"][:2].tolist() == [2**60, 2**60 + 1]
    assert fits.parameters["rate"].tolist() == [2.5, 2, 3]


def test_each_bad_data_set_gets_its_own_reason():
    value = [
        [1, 2, 4],
        [1, -2, 4],
        [None] * 3,
        [3, 3, None],
        [1, np.nan, 2],
        [1, 2, 4],
        [1, 2, None],
    ]
    weights = [[1] * 3] * 5 + [[1, -1, 1], [1, 2, None]]
    fits = Gamma.fit(value, weights=weights)
    reasons = [
        "value[1][1] is outside",
        "empty",
        "constant",
        "value[4][1] must be",
        "weights[5][1]",
    ]
    assert [index for index, _ in fits.errors] == [(1,), (2,), (3,), (4,), (5,)]
    assert all(words in error.detail for words, error in zip(reasons, fits.errors, strict=True))
    alone = [Gamma.fit(x).parameters["rate"] for x in ([1, 2, 4], [1, 2, 2])]
    assert fits.parameters["rate"].tolist() == pytest.approx([alone[0], *[None] * 5, alone[1]])
    assert fits.n_missing.tolist() == [0, 0, 3, 1, 0, 0, 1]
    assert fits.distribution.mean.count() == 2


def test_huge_weights_in_one_group_cost_the_next_no_digits():
    fits = Laplace.fit([[1, 2, 3], [1, 2, 4]], weights=[[1e300] * 3, [0.1, 0.2, 0.3]])
    assert fits.parameters["loc"].tolist() == [2, 3]


def test_many_groups_span_chunks_and_a_large_one_goes_alone():
    keys = np.concatenate([np.arange(70_000).repeat(2), np.full(70_000, -1)])
    keys = np.random.default_rng(1).permutation(keys)
    value = Normal(keys, 1).sample(seed=1)
    fits = Normal.fit(value, group_by=keys)
    means = np.bincount(keys + 1, value) / np.bincount(keys + 1)
    assert fits.parameters["loc"] == pytest.approx(means[fits.keys["group"] + 1], rel=1e-12)


def test_keys_of_several_columns_and_kinds():
    by = {"site": ["a", None, "a", np.nan, "a"], "day": [1.5, 2, 1.5, 2, np.nan]}
    fits = Poisson.fit([1, 2, 3, 8, 7], group_by=by)
    assert fits.parameters["rate"].tolist() == [2, 5, 7]
    assert fits.keys["site"].tolist() == ["a", None, "a"]
    with pytest.raises(InvalidInput, match="a key for each of the 5 rows"):
        Poisson.fit([1, 2, 3, 8, 7], group_by=[1, 2])


def test_a_batch_keeps_its_axes():
    value = Weibull(2, 3).sample((2, 3, 40), seed=1)
    fits = Weibull.fit(value, confidence=0.9, quantiles=[0.5, 0.9], diagnostics=True)
    one = Weibull.fit(value[1, 2], confidence=0.9, quantiles=[0.5, 0.9], diagnostics=True)
    assert fits.distribution.batch_shape == fits.shape == (2, 3)
    assert fits.quantiles["upper"][1, 2] == pytest.approx(one.quantiles["upper"])
    assert [end[1, 2] for end in fits.interval["scale"]] == pytest.approx(one.interval["scale"])
    assert fits.anderson_darling[1, 2] == pytest.approx(one.anderson_darling)


@pytest.mark.parametrize("shape", [(0, 5), (2, 0)])
def test_an_empty_batch(shape):
    fits = Normal.fit(np.empty(shape))
    assert fits.aic.shape == (len(fits.errors),) == shape[:1]


def test_what_is_fixed_may_differ_by_data_set_or_by_row():
    by_set = Binomial.fit([[1, 3], [5, 7]], fixed={"total_count": [[4], [20]]})
    assert by_set.distribution.mean.tolist() == [2, 6]
    trials = [4, 20, 12, 10]
    by_row = Binomial.fit([1, 5, 3, 7], fixed={"total_count": trials}, group_by=[0, 1, 0, 1])
    assert list(by_row.parameters) == ["probs"]
    assert by_row.distribution.mean == pytest.approx([1, 8, 3, 4])


def test_fits_are_immutable_and_pickle():
    value = np.array([[1.0, 2, 4], [1, 1, 1]])
    fits = Gamma.fit(value)
    want = fits.aic.tolist()
    value *= 2
    fits.aic[0] = fits.log_likelihood[0] = 0
    assert fits.aic.tolist() == pickle.loads(pickle.dumps(fits)).aic.tolist() == want
    with pytest.raises(AttributeError, match="immutable"):
        fits.aic = 0


def test_slow_groups_that_are_put_off_get_what_single_fits_get():
    value = Lomax(1, 2.5).sample((64, 120), seed=1)
    # Tails as light as these have no maximum, which a search takes many steps to find out.
    value[[5, 40]] = Weibull(1, 1.2).sample((2, 120), seed=2)
    value[7, 3] = -1
    fits = Lomax.fit(value)
    assert [error.index for error in fits.errors] == [(5,), (7,), (40,)]
    assert "fit exponential" in fits.errors[2].detail
    assert "value[7][3]" in fits.errors[1].detail
    for index in np.flatnonzero(~fits.log_likelihood.mask):
        alone = Lomax.fit(value[index])
        assert fits.parameters["alpha"][index] == pytest.approx(alone.parameters["alpha"])
