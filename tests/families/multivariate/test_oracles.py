"""Every value and every backward pass of every vector and matrix family, against mpmath."""

import numpy as np
import pytest

from tests.oracles.multivariate import ORACLES
from tests.oracles.multivariate_cases import CASES, TYPICAL
from tests.oracles.multivariate_standard import Problem, leaves, with_leaves
from tests.profiles import is_thorough
from variate import MULTIVARIATE_FAMILIES, from_dict
from variate.core.operations import POINTS, STATISTICS


def named(case):
    return case["family"] if isinstance(case, dict) else ""


def operations_of(fields):
    return from_dict(fields).batch.formulas.operations


def test_every_family_has_an_oracle_and_a_case():
    assert MULTIVARIATE_FAMILIES.keys() <= ORACLES.keys() & {x["family"] for x, _ in TYPICAL}


@pytest.mark.parametrize(("fields", "point"), CASES, ids=named)
def test_values_and_gradients(fields, point):
    is_typical = any(fields is typical for typical, _ in TYPICAL)
    for operation in {*POINTS, *STATISTICS, "covariance"} & {*operations_of(fields)} - {"median"}:
        was_checked = Problem(operation, fields, point if operation in POINTS else None).check()
        assert was_checked or not is_typical, operation


def nudged(fields, size):
    """The same kind of distribution, with each parameter changed by about this share."""
    random, numbers = np.random.default_rng(1), {}
    for path, x in leaves(fields).items():
        factor = 1 + size * random.random(x.shape[-1:])
        if not path.endswith(("total_count", "ndims")):
            numbers[path] = x * (np.outer(factor, factor) if path.endswith("matrix") else factor)
    return with_leaves(fields, numbers)


@pytest.mark.parametrize("size", [0.5, 1e-7] if is_thorough() else [1e-7])
@pytest.mark.parametrize(
    "fields", [x for x, _ in CASES if "kl_divergence" in operations_of(x)], ids=named
)
def test_divergences(fields, size):
    q = nudged(
        fields,
        size * (1e-13 if np.max(fields.get("logits", 0)) > 1e9 else 0.1) * 10 ** (size < 1e-3),
    )
    assert Problem("kl_divergence", fields, q=q).check()
    assert from_dict(fields).kl_divergence(from_dict(q)) >= 0
    assert from_dict(fields).kl_divergence(from_dict(fields)) == 0


@pytest.mark.skipif(not is_thorough(), reason="It takes seconds")
def test_divergences_between_forms():
    for kind in (
        ["multivariate_normal", "low_rank_multivariate_normal"],
        ["categorical"],
        ["wishart"],
    ):
        firsts = [
            [x for x, _ in CASES if x["family"] == family][: 2 + (len(kind) > 1)] for family in kind
        ]
        forms = [fields for some in firsts for fields in some]
        for p, q in zip(forms, forms[1:] + forms[:1], strict=True):
            assert Problem("kl_divergence", p, q=q).check()
