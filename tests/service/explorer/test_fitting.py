"""Fitting pasted numbers, and comparing the families."""

import numpy as np
import pytest
from playwright.sync_api import expect

from variate import Gamma, GeneralizedPareto, Normal, Poisson


@pytest.fixture
def few_families(explorer):
    """One family for each way through the comparison. Fitting them all takes several seconds."""
    names = ["beta", "binomial", "categorical", "dirichlet", "exponential", "generalized_pareto"]
    names += ["geometric", "normal", "poisson", "von_mises"]
    narrow = """void (window.allFamilies = module.families.splice(
      0, Infinity, ...argument.map((name) => module.named(name))))"""
    explorer.call("catalogue.js", narrow, names)
    yield
    explorer.call("catalogue.js", "void module.families.splice(0, Infinity, ...allFamilies)")


def test_a_spreadsheets_column_is_fitted(explorer):
    explorer.visit("family=gamma")
    data = Gamma(3, 0.001).sample(500, seed=1).round(2)
    explorer.fit("loss\r\n" + "".join(f"${x:,.2f}\r\n" for x in data))
    fit = Gamma.fit(data, confidence=0.95)
    fitted, (lower, upper) = fit.distribution, fit.interval["concentration"]
    assert f"concentration={fitted.concentration}" in explorer.page.url
    assert explorer.rows("#estimated")["concentration"] == [
        f"{fitted.concentration:.2f}",
        f"± {fit.standard_error['concentration']:.2f}",
        f"{lower:.2f} to {upper:.2f}",
    ]
    assert explorer.rows("#percentiles")["99th percentile"][0] == f"{fitted.icdf(0.99):.0f}"
    _, points = explorer.traces("qq")
    assert (points["y"][0], points["y"][-1]) == (data.min(), data.max())
    assert points["x"][0] == fitted.icdf(0.5 / 500)
    _, density = explorer.traces("overlay")
    assert density["y"] == fitted.prob(density["x"]).tolist()
    explorer.press("[data-request=fit]")
    assert '"confidence": 0.95' in explorer.text("#request pre")

    assert not explorer.shows("#moved")
    explorer.page.fill("#box-rate", "0.002")
    assert explorer.shows("#moved")
    explorer.paste("1\n2")
    assert not any(explorer.shows(part) for part in ("#estimates", "#overlay", "#qq", "#moved"))


def test_an_estimate_has_the_digits_that_its_error_calls_for(explorer):
    cases = {
        (101325.7213, 0.2812): ["101325.72", "± 0.28"],
        (3.83330712e-7, 1.2e-9): ["3.833e−7", "± 1.2e−9"],
        (4.3, 0.2): ["4.30", "± 0.20"],
        (-1234567890.123, 0.5): ["−1234567890.12", "± 0.50"],
        (123456789, 2.5e6): ["1.235e8", "± 2.5e6"],
        (101325.7213, None): ["101325.7213", "–"],
    }
    script = "argument.map((pair) => module.estimateCells(...pair).slice(0, 2))"
    shown = explorer.call("fitting/estimates.js", script, [list(pair) for pair in cases])
    assert shown == list(cases.values())


def test_a_parameter_is_held_or_bounded_and_another_family_is_fitted_at_once(explorer):
    page = explorer.page
    explorer.visit("family=normal&loc=0")
    explorer.press("#restrictions [name=loc]")
    page.get_by_label("upper bound of scale").fill("2,5")
    explorer.fit("size\n3\n\n-3.0\n3\n3")
    assert "The upper bound of scale is “2,5”" in explorer.text("#fit-problem")
    page.get_by_label("upper bound of scale").fill("2.5")
    explorer.press("#fit")
    estimates = explorer.rows("#estimated")
    assert (estimates["loc"][:2], estimates["scale"][:2]) == (["0", "held"], ["2.50", "on a bound"])
    page.fill("#box-loc", "1")
    assert not explorer.shows("#estimates")

    explorer.choose("exponential")
    assert "Line 4, “-3.0”, is outside the support" in explorer.text("#unfitted")
    page.evaluate("scrollTo(0, 0)")
    explorer.press("#fit")
    assert "Line 4, “-3.0”, is outside the support" in explorer.text("#fit-problem")
    expect(page.locator("#fit-problem")).to_be_in_viewport()
    assert not any(explorer.shows(part) for part in ("#estimates", "#overlay", "#qq"))


@pytest.mark.parametrize(
    ("button", "path"), [("#fit", "fit"), ("#rank", "fit"), ("#example", "sample")]
)
def test_a_late_reply_does_not_overwrite_a_newer_paste(explorer, button, path):
    page = explorer.page
    explorer.wait()
    explorer.paste("1.5\n2\n4")
    explorer.hold(path)
    with page.expect_request(f"**/v1/{path}"):
        explorer.press(button)
    with page.expect_event("requestfailed"):
        explorer.paste("7\n8")
    assert explorer.text("#reading output") == "7; 8"
    assert not any(explorer.shows(part) for part in ("#estimates", "#ranking", "#fit-problem"))


@pytest.mark.usefixtures("few_families")
def test_the_comparison_keeps_what_is_held_and_explains_itself(explorer):
    page, data = explorer.page, GeneralizedPareto(1, 2, 0.5).sample(60, seed=1)
    explorer.visit("family=generalized_pareto&loc=0.5")
    explorer.press("#restrictions [name=loc]")
    page.fill("#box-loc", "1")
    explorer.fit(str(data.tolist()), "#rank")
    best = GeneralizedPareto.fit(data, fixed={"loc": 1})
    normal = Normal.fit(data, diagnostics=True)
    ranking = explorer.rows("#fitted")
    assert list(ranking) == ["Generalized Paretoloc held at 1", "Exponential", "Normal"]
    assert ranking["Normal"][:3] == [
        f"+{normal.aic - best.aic:.1f}",
        f"{normal.aic:.1f}",
        f"{normal.bic:.1f}",
    ]
    assert float(ranking["Normal"][4]) == pytest.approx(normal.ks, abs=1e-3)
    assert "loc=1&" in page.url
    reasons = {names: cells[0] for names, cells in explorer.rows("#left-out").items() if cells}
    assert "Line 1" in reasons["Beta"]
    assert "not a whole number" in reasons["Binomial, Categorical, Geometric, Poisson"]
    assert "angles" in reasons["Von Mises"]
    assert "vector" in reasons["Dirichlet"]

    explorer.press("#fitted button:text-is('Normal')")
    assert explorer.text("#fitted [aria-current=true] th") == "Normal"
    assert explorer.text("#estimates h2") == "Normal, fitted to 60 numbers"
    explorer.paste("1\n2")
    assert not explorer.shows("#ranking")


@pytest.mark.usefixtures("few_families")
def test_counts_are_compared_with_both_kinds_on_one_scale(explorer):
    counts = np.random.default_rng(1).poisson(3, 200)
    explorer.visit("family=exponential")
    explorer.fit(str(counts.tolist()), "#rank")
    ranking = explorer.rows("#fitted")
    assert ranking["Poisson"][:2] == ["best", f"{Poisson.fit(counts).aic:.1f}"]
    rounded = Normal.fit(counts - 0.5, value_upper=counts + 0.5)
    assert ranking["Normal"][1] == f"{rounded.aic:.1f}"
    assert "It needs total_count from you" in explorer.rows("#left-out")["Binomial"][0]
    assert "rate" in explorer.rows("#estimated")
    estimate, error, interval = explorer.rows("#percentiles")["50th percentile"]
    assert (estimate, error, interval) == ("3", "–", "3 to 3")


@pytest.mark.usefixtures("few_families")
def test_multiples_of_a_step_are_compared_as_rounded_to_it(explorer):
    losses = 500 * np.round(np.random.default_rng(1).exponential(3, 100))
    explorer.visit("family=normal")
    explorer.fit(str(losses.tolist()), "#rank")
    rounded = Normal.fit(losses - 250, value_upper=losses + 250)
    assert explorer.rows("#fitted")["Normal"][1] == f"{rounded.aic:.1f}"
    assert "multiples of 500" in explorer.text("#left-out tr:has-text('Poisson')")
    assert "rounded to a multiple of 500" in explorer.text("#remark")
    bars, _ = explorer.traces("overlay")
    assert set(np.mod(bars["x"], 500)) == {250}


@pytest.mark.usefixtures("few_families")
def test_the_best_of_bad_fits_is_not_passed_off_as_good(explorer):
    values = Normal(0, 1).sample(200, seed=1)
    explorer.visit("family=normal")
    for gap, is_bad in [(0, False), (20, True)]:
        explorer.fit(str((values + np.tile([0, gap], 100)).tolist()), "#rank")
        for place in ("#kinds", "#remark"):
            assert ("than chance explains" in explorer.text(place)) == is_bad
