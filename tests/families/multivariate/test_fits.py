"""A fit is a stationary point of the likelihood, near the truth by its own standard errors."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from tests.oracles.multivariate_cases import COVARIANCE, LOC, SIMPLEX, copula
from tests.profiles import is_thorough
from tests.servers import post_table, problem_of, table_of
from variate import (
    Categorical,
    Copula,
    Dirichlet,
    EventFit,
    InvalidInput,
    Logistic,
    Multinomial,
    MultivariateNormal,
    MultivariateStudentT,
    Normal,
    OneHotCategorical,
    Wishart,
    from_dict,
)

NORMAL = MultivariateNormal(LOC, COVARIANCE)
TRUTHS = [
    NORMAL,
    MultivariateStudentT(4, LOC, COVARIANCE),
    Categorical(SIMPLEX),
    OneHotCategorical(SIMPLEX),
    Multinomial(20, SIMPLEX),
    Dirichlet([0.05, 2, 7]),
    Dirichlet([2e9, 1e9, 5e9]),
]


@pytest.mark.parametrize("truth", TRUTHS, ids=lambda x: x.family)
def test_the_estimate_and_its_standard_errors(truth):
    value = truth.sample(20_000, seed=4)
    fit = type(truth).fit(value)
    _, scores = fit.distribution.gradient("log_prob", value)
    for name, errors in fit.standard_error.items():
        assert np.all(abs(fit.parameters[name] - truth.parameter(name)) < 4 * errors)
        assert np.all(abs(scores[name].sum(0)) * errors < 1e-3)
        own = fit.covariance[name][name].reshape(errors.size, -1)
        assert_allclose(np.sqrt(np.diag(own)), errors.ravel(), rtol=1e-12)
    if np.max(fit.parameters.get("concentration", 1)) < 1e6:
        assert_inverts_the_information(fit, scores, 0.1)


def assert_inverts_the_information(fit, scores, tolerance):
    """C·I·C = C, for the scores' outer products I. That holds in redundant coordinates too."""
    errors = fit.standard_error
    whole = np.block(
        [[fit.covariance[a][b].reshape(errors[a].size, -1) for b in errors] for a in errors]
    )
    moves = np.hstack([scores[name].reshape(-1, x.size) for name, x in errors.items()]) @ whole
    spread = np.hstack([x.ravel() for x in errors.values()])
    assert np.all(abs(moves.T @ moves - whole) <= tolerance * np.outer(spread, spread))
    units = np.where(spread > 0, spread, 1)
    assert np.linalg.matrix_rank(whole / np.outer(units, units), 1e-9) == fit.degrees_of_freedom


def test_weights_missing_rows_and_fixed_parameters():
    value = np.ma.array(NORMAL.sample(30, seed=0))
    repeated = MultivariateStudentT.fit(np.r_[value.data[1:], value.data[-1:]], fixed={"df": 3})
    value[0, 1] = np.ma.masked
    fit = MultivariateStudentT.fit(value, weights=[1] * 29 + [2], fixed={"df": 3})
    assert (fit.n, fit.n_missing, fit.parameters["df"]) == (30, 1, 3)
    assert_allclose(fit.parameters["scale_matrix"], repeated.parameters["scale_matrix"], rtol=1e-7)
    assert fit.aic == pytest.approx(18 - 2 * repeated.log_likelihood)


@pytest.mark.parametrize("fields", [{}, {"df": 3.0}])
def test_a_copula_from_given_marginals(fields):
    marginals = [Normal(0.5, 2), Logistic(-1, 0.75), Normal(0, 1)]
    truth = Copula(marginals, [[1, 0.6, -0.5], [0.6, 1, 0.1], [-0.5, 0.1, 1]], **fields)
    value = truth.sample(8000 if is_thorough() else 2000, seed=0)
    fit = Copula.fit(value, start=Copula(marginals, np.eye(3), 20 if fields else None))
    _, scores = fit.distribution.gradient("log_prob", value)
    assert_inverts_the_information(fit, scores, 0.1 if is_thorough() else 0.2)
    assert abs(fit.parameters.get("df", 3) - 3) <= 4 * fit.standard_error.get("df", 0)
    _, scores = fit.distribution.gradient("log_likelihood", value)
    assert abs(scores["correlation"][0, 1]) < 1e-2 > abs(scores.get("df", 0))
    assert fit.log_likelihood > truth.log_likelihood(value)
    assert fit.distribution.correlation[0, 1] == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MultivariateNormal.fit([[1, 2], [2, 4], [4, 8]]), "a combination of the others"),
        (
            lambda: MultivariateNormal.fit([[1, 2], [None, 1], [1, np.inf]]),
            r"value\[2\] must be fin",
        ),
        (lambda: MultivariateNormal.fit([1, 2]), "must be a data set"),
        (lambda: MultivariateNormal.fit(COVARIANCE, confidence=0.9), "confidence is not offered"),
        (lambda: MultivariateNormal.fit(COVARIANCE, fixed={"df": 1}), "df cannot be fixed"),
        (lambda: MultivariateStudentT.fit(np.mgrid[:9, :9].reshape(2, -1).T), "no heavier than"),
        (lambda: Dirichlet.fit([SIMPLEX, [0, 0.5, 0.5]]), r"value\[1\] must have no entry of 0"),
        (lambda: Dirichlet.fit([SIMPLEX] * 3), "all the same"),
        (lambda: Multinomial.fit([[1, 2], [2, 2]]), r"value\[1\] must sum to 3"),
        (lambda: Categorical.fit([0, 0.5]), r"value\[1\] must be a whole number"),
        (lambda: Wishart.fit([COVARIANCE]), "has no fit"),
        (lambda: Copula.fit(COVARIANCE), "must be given as `start`"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InvalidInput, match=message):
        call()


def test_over_json(client):
    value = NORMAL.sample(50, seed=0)
    request = {"family": "multivariate_normal", "value": value.tolist()}
    reply = client.post("/v1/fit", json=request).json()
    assert_allclose(reply["distribution"]["covariance_matrix"], np.cov(value.T, bias=True))
    assert reply["log_likelihood"] == from_dict(reply["distribution"]).log_likelihood(value)
    assert (reply["n"], np.shape(reply["standard_error"]["loc"])) == (50, (3,))
    centred = client.post("/v1/fit", json=request | {"fixed": {"loc": [0, 0, 0]}}).json()
    assert_allclose(centred["distribution"]["covariance_matrix"], value.T @ value / 50)
    assert [*centred["standard_error"], *centred["covariance"]] == ["covariance_matrix"] * 2
    start = {"start": copula(None)[0], "value": value[:, :2].tolist()}
    fitted = client.post("/v1/fit", json=start).json()["distribution"]
    assert fitted["marginals"] == start["start"]["marginals"]
    problem_of(client.post("/v1/fit", json=request | {"family": "wishart"}), 422)


@pytest.mark.parametrize("truth", TRUTHS[: -1 : 1 if is_thorough() else 4], ids=lambda x: x.family)
def test_a_batch_or_groups_are_their_single_fits(truth):
    value = np.ma.array(truth.sample((3, 60), seed=2))
    value[0, 50:], value[1, 7] = np.ma.masked, np.inf
    weights = np.linspace(1, 2, 60)
    batch = type(truth).fit(value, weights=weights)
    rows = np.swapaxes(value, 0, 1).reshape(180, *truth.event_shape)
    groups = type(truth).fit(rows, weights=weights.repeat(3), group_by=list("zab") * 60)
    assert batch.errors == [((1,), "value[1][7] must be finite")]
    assert groups.errors == [((1,), "value[22] must be finite")]
    assert groups.columns()["group"].tolist() == ["z", "a", "b"]
    for fits in (batch, pickle.loads(pickle.dumps(groups))):
        assert fits.n_missing.tolist() == [10, 0, 0]
        assert fits.distribution.log_prob(value.data[0, 0]).mask.tolist() == [False, True, False]
        for k in (0, 2):
            alone = type(truth).fit(value[k], weights=weights)
            assert isinstance(alone, EventFit)
            assert_allclose([fits.bic[k], fits.n[k]], [alone.bic, alone.n])
            for name, x in alone.standard_error.items():
                assert_allclose(fits.parameters[name][k], alone.parameters[name])
                assert_allclose(fits.standard_error[name][k], x)
                assert_allclose(fits.covariance[name][name][k], alone.covariance[name][name])


def test_classes_that_a_data_set_lacks_and_counts_that_differ_by_row():
    assert Categorical.fit([[0, 1], [0, 2]]).parameters["probs"].tolist() == [
        [0.5, 0.5, 0],
        [0.5, 0, 0.5],
    ]
    counts, fixed = np.array([[1, 2], [4, 1], [0, 2], [5, 5]]), {"total_count": [3, 5, 2, 10]}
    fit = Multinomial.fit(counts, fixed=fixed)
    assert fit.parameters["probs"].tolist() == [0.5, 0.5]
    assert fit.log_likelihood == pytest.approx(fit.distribution.log_prob(counts).sum())
    groups = Multinomial.fit(counts, fixed=fixed, group_by=[0, 0, 1, 1])
    fixed = {"total_count": [[3, 5], [2, 10]]}
    batch = Multinomial.fit(stacked := counts.reshape(2, 2, 2), fixed=fixed)
    assert_allclose(batch.distribution.log_likelihood(stacked), groups.log_likelihood)
    assert_allclose(groups.distribution.log_likelihood(counts), batch.log_likelihood.sum())


def test_many_fits_over_json_and_arrow(client):
    value = NORMAL.sample((2, 20), seed=0)
    value[1, :, 0] = 1
    reply = client.post("/v1/fit", json={"family": "multivariate_normal", "value": value.tolist()})
    batch = reply.json()
    assert (batch["shape"], batch["errors"][0]["index"], batch["bic"][1]) == ([2], [1], None)
    assert np.shape(batch["covariance"]["loc"]["covariance_matrix"]) == (2, 3, 3, 3)
    assert from_dict(batch["distribution"]).log_prob(LOC).mask.tolist() == [False, True]

    table = pa.table({"value": value.reshape(40, 3).tolist(), "desk": ["a"] * 20 + ["b"] * 20})
    request = {"family": "multivariate_normal", "value": {"column": "value"}, "group_by": ["desk"]}
    groups = table_of(post_table(client, "/v1/fit", table, request)).to_pydict()
    assert groups["covariance_matrix"] == [batch["distribution"]["covariance_matrix"][0], None]
    assert groups["se_loc"][0] == batch["standard_error"]["loc"][0]
    assert groups["error"] == [None, batch["errors"][0]["detail"]]

    indices = {"family": "categorical", "value": [[0, 2**20 - 1]] * 1000}
    assert client.post("/v1/fit", json=indices).status_code == 413
