"""The library's interface, as a user meets it."""

import copy
import inspect
import json
import multiprocessing
import operator
import pickle
import re
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal

import mypy.api
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import variate
from variate import (
    Affine,
    Bernoulli,
    Binomial,
    Distribution,
    InvalidInput,
    Laplace,
    Mixture,
    Normal,
    Pareto,
    Softplus,
    Transformed,
    Truncated,
)
from variate.core.constraints import positive
from variate.core.declaration import Parameter


def test_a_family_has_a_plain_signature():
    assert str(inspect.signature(Pareto)) == "(scale, alpha, validate_args=None)"
    assert isinstance(Laplace(scale=2, loc=1), Distribution)
    with pytest.raises(TypeError, match="alpha"):
        Pareto(1)


def test_shapes_and_parameters():
    pareto = Pareto([[1], [2]], np.array([3, 4, 5], np.int8))
    assert pareto.batch_shape == (2, 3)
    assert pareto.alpha.dtype == np.float64
    assert pareto.rsample((4, 5)).shape == (4, 5, 2, 3)
    assert_array_equal(pareto.support.lower, [[1, 1, 1], [2, 2, 2]])
    assert_array_equal(pareto.support.contains(1.5), [[True] * 3, [False] * 3])
    assert isinstance(Pareto(1, 2).mean, float)


def test_results_do_not_share_memory_with_inputs():
    loc = np.zeros(3)
    Laplace(loc, 1).mean[:] = 7
    assert_array_equal(loc, 0)


def test_a_distribution_and_its_errors_can_be_pickled():
    assert pickle.loads(pickle.dumps(Laplace([0, 1], 2))).cdf(1)[1] == 0.5
    error = InvalidInput(("alpha", 1), "is bad")
    assert str(pickle.loads(pickle.dumps(error))) == "alpha[1] is bad"


def test_the_callers_floating_point_settings_do_not_matter():
    with np.errstate(all="raise"):
        assert_array_equal(Laplace(0, 1).cdf([-1e4, 0, np.inf]), [0, 0.5, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pareto(1, [2, 0]), r"alpha\[1\] must be greater than 0"),
        (lambda: Pareto("1", 2), "scale must be a real number"),
        (lambda: Pareto(1j, 2), "scale must be a real number"),
        (lambda: Pareto(None, 2), "scale is required"),
        (lambda: Pareto([[1], [1, 2]], 2), "rectangular"),
        (lambda: Pareto([1, 2], [1, 2, 3]), "does not broadcast"),
        (lambda: Pareto(1, 2).icdf(1.5), "between 0 and 1"),
        (lambda: Pareto(1, 2).sample((-1,)), r"sample_shape\[0\]"),
        (lambda: Pareto(1, 2).sample(seed=2**53), "seed"),
        (lambda: Pareto(1, 2).gradient("cdff", 1), "did you mean cdf"),
        (lambda: Pareto(1, 2).gradient("cdf"), "value is required"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InvalidInput, match=message):
        call()


def composed(validate_args=None):
    shifted = Transformed(Laplace([0, 1], 2), [Affine(1, -2), Softplus()])
    parts = [(1, Truncated(shifted, upper=np.inf, lower=0.5)), ([2, 3], Pareto(1, 5))]
    return Mixture(parts, validate_args=validate_args)


class Named(Laplace):
    def __init__(self, name):
        super().__init__(0, 2)
        self.name = name


KINDS = {
    "plain": Pareto(1, [2, 3]),
    "unchecked": Pareto(1, [2, -3], validate_args=False),
    "missing": Laplace([0, None], 1),
    "logits": Bernoulli(logits=[0, 2]),
    "composed": composed(),
    "composed and unchecked": composed(validate_args=False),
    "an unchecked part": Truncated(Pareto(1, [2, -3], validate_args=False), 2),
}


@pytest.mark.parametrize("distribution", KINDS.values(), ids=KINDS)
def test_copies_answer_alike(client, distribution):
    expected, validate_args = distribution.cdf(2.5), distribution.validate_args
    description = json.loads(json.dumps(distribution.to_dict(), allow_nan=False))
    read_back = variate.from_dict(description, validate_args=validate_args)
    for other in (pickle.loads(pickle.dumps(distribution)), copy.deepcopy(distribution), read_back):
        assert (repr(other), other.validate_args) == (repr(distribution), validate_args)
        np.testing.assert_equal(other.cdf(2.5).tolist(), expected.tolist())
    request = {"distribution": description, "value": 2.5, "validate_args": validate_args}
    served = client.post("/v1/cdf", json=request).json()["result"]
    np.testing.assert_equal([x and float(x) for x in served], expected.tolist())


def test_distributions_and_fits_cross_a_process_pool():
    fit = Laplace.fit([1, 2, None, 4, 9], censored=[0, 0, 0, 0, 1])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        medians = list(pool.map(operator.attrgetter("median"), KINDS.values()))
        assert pool.submit(getattr, fit, "standard_error").result() == fit.standard_error
    np.testing.assert_equal(
        [x.tolist() for x in medians], [d.median.tolist() for d in KINDS.values()]
    )


def test_a_distribution_is_immutable():
    loc = np.zeros(2)
    laplace, affine, whole = Laplace(loc, 1), Affine(0, 1), composed()
    for owner, name in [
        (laplace, "loc"),
        (laplace, "locc"),
        (affine, "scale"),
        (whole, "components"),
    ]:
        with pytest.raises(AttributeError, match="immutable"):
            setattr(owner, name, 5)
    with pytest.raises(AttributeError, match="immutable"):
        del laplace.scale
    for array in (laplace.loc, whole.components[1].weight):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 5
    loc[0] = 5
    whole.components.clear()
    assert (laplace.mean.tolist(), len(whole.components)) == ([0, 0], 2)


@pytest.mark.parametrize("size", [100, 200_000])
def test_a_fit_does_not_follow_its_data(size):
    data, weights = Laplace(0, 1).sample(size, seed=1), np.ones(size)
    for options in ({}, {"weights": weights}):
        expected, fit = (
            Laplace.fit(data.copy(), **copy.deepcopy(options)),
            Laplace.fit(data, **options),
        )
        data *= 3
        weights *= 2
        fit.parameters["loc"] = 7
        assert (fit.aic, fit.standard_error) == (expected.aic, expected.standard_error)


@pytest.mark.parametrize(
    "data",
    [
        [1, 2, None, 6],
        [1, 2, pd.NA, 6],
        pd.Series([1, 2, None, 6]),
        pd.Series([1, 2, None, 6], dtype="Int64"),
        pd.Series([1, 2, None, 6], dtype="double[pyarrow]"),
        pl.Series([1, 2, None, 6]),
        pa.array([1, 2, None, 6]),
        np.ma.masked_equal([1, 2, 0, 6], 0),
        pd.Series([1, 2, np.nan, 6], dtype=object),
        list(pa.array([1, 2, None, 6])),
    ],
)
def test_every_kind_of_null_is_missing(data):
    fit = Normal.fit(data)
    assert (fit.parameters["loc"], fit.n, fit.n_missing) == (3, 3, 1)
    assert Normal(data, 1).mean.tolist() == [1, 2, None, 6]


def test_nulls_in_tables_are_missing_and_nan_is_not():
    columns = {"a": [1.0, None], "b": [3.0, 4.0]}
    mixed = pd.DataFrame({"a": [1.0, None], "b": pd.array([3, 4])})
    arrays = pl.Series([[1, 3], [None, 4]], dtype=pl.Array(pl.Float64, 2))
    for table in (pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns), mixed, arrays):
        assert Normal(table, 1).mean.tolist() == [[1, 3], [None, 4]]
    with pytest.raises(InvalidInput, match="must be finite"):
        Normal(pl.Series([1.0, np.nan]), 1)


@pytest.mark.parametrize(
    "row",
    [np.ma.masked_equal([1, 2], 2), *(f([1, None]) for f in (pd.Series, pl.Series, pa.array))],
)
def test_the_rows_of_a_list_keep_their_nulls(row):
    assert Normal([row, [3, 4]], 1).mean.tolist() == [[1, None], [3, 4]]
    assert Normal([np.ones((1, 2)), (row,)], 1).mean.tolist() == [[[1, 1]], [[1, None]]]


def test_a_masked_element_of_a_list_is_missing():
    with pytest.warns(UserWarning, match="masked element"):
        assert Normal([1, np.ma.masked], 1).mean.tolist() == [1, None]


@pytest.mark.parametrize("name", ["distribution", "log_likelihood", "aic", "parameters", "n"])
def test_a_fit_is_immutable(name):
    with pytest.raises(AttributeError, match="immutable"):
        setattr(Laplace.fit([1, 2, 4]), name, 5)


def test_a_support_takes_what_a_method_does():
    assert Pareto(1, 2).support.contains([0, None, Decimal(2)]).tolist() == [False, None, True]
    assert Pareto(1, 2).support.contains(pd.NA).tolist() is None
    assert Pareto(pd.NA, 2).support.contains([1, 2]).tolist() == [None, None]
    assert Pareto(1, 2).support.contains(pd.Series({"a": 2})).to_dict() == {"a": True}


@pytest.mark.parametrize("upper", [1, [1, 2], pd.NA])
def test_a_missing_bound_is_not_sent_as_one_left_out(client, upper):
    truncated = Truncated(Normal(0, 1), pd.NA, upper)
    served = client.post("/v1/mean", json={"distribution": truncated.to_dict()}).json()["result"]
    assert served == variate.from_dict(truncated.to_dict()).mean.tolist() == truncated.mean.tolist()


def test_probs_and_logits_follow_from_each_other():
    assert (Bernoulli(logits=0).probs, Bernoulli(probs=0.5).logits) == (0.5, 0)
    assert Binomial([[3], [4]], probs=[0, None, 1]).logits.tolist() == [-np.inf, None, np.inf]
    assert Bernoulli(logits=0).to_dict() == {"family": "bernoulli", "logits": 0}


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"family": "norm"}, "did you mean normal"),
        ({"loc": 0}, "family is required"),
        ({"family": "normal", "loc": 0}, "scale is required"),
        ({"family": "normal", "locc": 0, "scale": 1}, "locc is not a field here: did you mean loc"),
        ({"family": "normal", "loc": "0", "scale": 1}, "loc must hold numbers"),
        ({"family": "truncated", "base": 1, "lower": 0}, "base must be an object"),
        (
            {
                "family": "mixture",
                "components": [{"weight": 1, "distribution": {"family": "Chi2", "df": 0}}],
            },
            r"components\[0\].distribution.df must be greater than 0",
        ),
    ],
)
def test_a_bad_description_names_its_cause(description, message):
    with pytest.raises(InvalidInput, match=message):
        variate.from_dict(description)


def test_a_subclass_replaces_no_family():
    class Normal(variate.Normal):
        loc = Parameter(positive, "the mean", example=1)
        scale = Parameter(positive, "the spread", example=1)

    assert variate.FAMILIES["normal"] is variate.Normal
    assert type(variate.from_dict(Normal(1, 2).to_dict())) is variate.Normal


def test_a_subclass_may_have_its_own_constructor_and_attributes():
    named = copy.copy(Named("noise"))
    assert (named.name, named.variance) == ("noise", 8)
    with pytest.raises(AttributeError, match="immutable"):
        named.scale = 1


TYPED_PROGRAM = """
from variate import Affine, Bernoulli, Normal, Truncated
normal = Normal(0, scale=[1, None], validate_args=False)
Truncated(Bernoulli(logits=0), 0).cdf([1.0]).round()
Normal.fit([1.0, 2.0]).distribution.loc.sum()
import decimal, numpy
normal.cdf([decimal.Decimal(1), None]) + normal.sample(numpy.int64(2), seed=numpy.int64(1))
Normal.fit([[1.0, 2.0], [3.0, None]]).parameters["loc"].sum()
windows = numpy.ones((2, 3))
Normal.fit(windows).errors
Normal.fit(normal.sample(3)[:, 0]).log_likelihood.hex()
Normal.fit(numpy.ones(3)).errors  # error
class Mine(Normal): ...
Mine(0, 1).loc.sum()
Mine(0, 1).loc = 5  # error
Normal(locc=0, scale=1)  # error
Normal(0)  # error
Affine(0, scal=1)  # error
normal.loc = 5  # error
normal.mean.upper()  # error
normal.gradient("cdf", 1).gradient["loc"].upper()  # error
"""


def test_a_type_checker_knows_the_constructors_and_the_results(tmp_path):
    (program := tmp_path / "program.py").write_text(TYPED_PROGRAM)
    report, _, _ = mypy.api.run([str(program)])
    flagged = {int(number) for number in re.findall(r"program.py:(\d+): error", report)}
    lines = enumerate(TYPED_PROGRAM.splitlines(), 1)
    assert flagged == {number for number, line in lines if line.endswith("# error")}, report
