"""The stated equivalents in scipy and torch are the same distributions."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from scripts.families_page import page
from variate import FAMILIES
from variate.core.equivalents import SCIPY_OPERATIONS

ROOT = Path(__file__).parents[2]
PEERS_PYTHON = ROOT / ".venv-bench" / "bin" / "python"
LEVELS = [0.03, 0.41, 0.77, 0.98]

IN_TORCH = """
import json, sys, torch
torch.set_default_dtype(torch.float64)
answers = {}
for name, (class_name, parameters, points) in json.load(sys.stdin).items():
    if family := getattr(torch.distributions, class_name, None):
        tensors = {key: torch.tensor(float(x)) for key, x in parameters.items()}
        answers[name] = family(**tensors).log_prob(torch.tensor(points)).tolist()
print(json.dumps(answers))
"""


def telling_parameters(name):
    """None is 0 or 1, and no two are alike, so that a swap or a missing reciprocal shows."""
    return {
        key: p.example if p.constraint.integer else p.example + 0.07 * (position + 1)
        for position, (key, p) in enumerate(FAMILIES[name].parameters.items())
        if not p.instead_of
    }


@pytest.mark.parametrize("name", [name for name in FAMILIES if FAMILIES[name].scipy])
def test_scipys_equivalent(name):
    parameters = telling_parameters(name)
    ours = FAMILIES[name](**parameters)
    theirs = eval(f"stats.{FAMILIES[name].scipy}", {"stats": stats, "exp": np.exp}, parameters)
    points = ours.icdf(LEVELS)
    np.testing.assert_allclose(theirs.cdf(points), ours.cdf(points), rtol=1e-10)
    # The benchmark passes the arguments by position.
    by_position = theirs.dist(*theirs.kwds.values())
    np.testing.assert_array_equal(by_position.cdf(points), theirs.cdf(points))


@pytest.mark.parametrize("name", sorted(SCIPY_OPERATIONS.keys() - {"rvs", "stats"}))
def test_scipys_name_for_an_operation(name):
    is_mass = name.endswith("pmf")
    ours = FAMILIES["poisson"](3) if is_mass else FAMILIES["chi2"](3)
    theirs = stats.poisson(3) if is_mass else stats.chi2(3)
    member = getattr(ours, SCIPY_OPERATIONS[name])
    if callable(member):
        point = 2 if is_mass else 0.3
        assert member(point) == pytest.approx(getattr(theirs, name)(point))
    else:
        moment = {"skew": "s", "kurtosis": "k"}.get(name)
        assert member == pytest.approx(theirs.stats(moment) if moment else getattr(theirs, name)())


@pytest.mark.skipif(not PEERS_PYTHON.exists(), reason="torch comes with `make bench`")
def test_torchs_equivalents():
    asked, ours = {}, {}
    for name, family in FAMILIES.items():
        parameters = telling_parameters(name)
        points = family(**parameters).icdf(LEVELS)
        asked[name] = family.__name__, parameters, points.tolist()
        ours[name] = family(**parameters).log_prob(points)
    command = [PEERS_PYTHON, "-c", IN_TORCH]
    theirs = json.loads(subprocess.check_output(command, input=json.dumps(asked), text=True))
    assert theirs.keys() == {name for name, family in FAMILIES.items() if family.in_torch}
    for name, log_prob in theirs.items():
        np.testing.assert_allclose(log_prob, ours[name], rtol=1e-10, err_msg=name)


def test_the_manuals_page_is_current():
    assert (ROOT / "docs" / "families.md").read_text(encoding="utf-8") == page(), "make families"
