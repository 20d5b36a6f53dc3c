"""A fit is a stationary point of the likelihood, near the truth by its own standard errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.oracles.multivariate_cases import COVARIANCE, LOC, SIMPLEX, copula
from tests.profiles import is_thorough
from tests.servers import problem_of
from variate import (
    Categorical,
    Copula,
    Dirichlet,
    InvalidInput,
    Multinomial,
    MultivariateNormal,
    MultivariateStudentT,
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
    flat = {}
    for name, errors in fit.standard_error.items():
        assert np.all(abs(fit.parameters[name] - truth.parameter(name)) < 4 * errors)
        assert np.all(abs(scores[name].sum(0)) * errors < 1e-3)
        own = scores[name] * errors
        # An entry off the diagonal stands twice in its matrix.
        flat[name] = (own * (2 - np.eye(3)))[:, *np.tril_indices(3)] if own.ndim == 3 else own
    if not truth.discrete and np.max(fit.parameters.get("concentration", 1)) < 1e6:
        columns = np.column_stack(list(flat.values()))
        assert_allclose(np.diag(np.linalg.inv(columns.T @ columns)), 1, rtol=0.1)
        assert fit.degrees_of_freedom == columns.shape[1]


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
    truth = from_dict(copula(None, **fields)[0])
    value = truth.sample(1500 if is_thorough() else 500, seed=0)
    fit = Copula.fit(value, start=Copula(truth.marginals, np.eye(2), 20 if fields else None))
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
        (lambda: MultivariateNormal.fit([1, 2]), "must be one data set"),
        (lambda: MultivariateNormal.fit(COVARIANCE, confidence=0.9), "confidence is only for"),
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
    start = {"start": copula(None)[0], "value": value[:, :2].tolist()}
    fitted = client.post("/v1/fit", json=start).json()["distribution"]
    assert fitted["marginals"] == start["start"]["marginals"]
    problem_of(client.post("/v1/fit", json=request | {"family": "wishart"}), 422)
