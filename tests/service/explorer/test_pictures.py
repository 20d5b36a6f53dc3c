"""The charts show the distribution that is named above them, or say that they do not."""

from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.profiles import is_thorough
from variate import FAMILIES, BetaBinomial, LogNormal, Multinomial, Pareto, Zipf
from variate.registry import DISTRIBUTIONS

EXTREMES = [
    {"family": "normal", "loc": -1e15, "scale": 1e-3},
    {"family": "normal", "scale": 1e-300},
    {"family": "pareto", "alpha": 0.01},
    {"family": "gamma", "concentration": 0.01},
    {"family": "beta", "concentration1": 0.05, "concentration0": 0.05},
    {"family": "poisson", "rate": 0},
    {"family": "poisson", "rate": 1e12},
    {"family": "bernoulli", "probs": 1},
]
PICTURES_OF_VECTORS = [
    ({"family": "one_hot_categorical"}, "masses"),
    ({"family": "multinomial"}, "masses"),
    ({"family": "multinomial", "probs": [1, 1, 1, 1]}, "counts"),
    ({"family": "dirichlet_multinomial"}, "masses"),
    ({"family": "relaxed_one_hot_categorical"}, "exact"),
    ({"family": "dirichlet"}, "exact"),
    ({"family": "dirichlet", "concentration": [1, 1, 1]}, "flat"),
    ({"family": "dirichlet", "concentration": [2, 3]}, "curve"),
    ({"family": "dirichlet", "concentration": [0.05, 0.05, 0.05]}, "curve"),
    ({"family": "multivariate_normal", "loc": [0], "covariance_matrix": [[1]]}, "single"),
    ({"family": "low_rank_multivariate_normal"}, "exact"),
    ({"family": "multivariate_student_t"}, "exact"),
    ({"family": "wishart"}, "estimated"),
    ({"family": "lkj_cholesky"}, "estimated"),
    ({"family": "lkj_cholesky", "dim": 1}, "constant"),
    ({"family": "independent"}, "exact"),
    ({"family": "independent", "reinterpreted_batch_ndims": 0}, "estimated"),
    ({"family": "copula"}, "exact"),
]


def scenes(explorer, kind, distributions, summary):
    """A `summary` of each distribution's `scene`. Drawing them all would take much longer."""
    script = f"""(async () => {{
      const {{ named, parametersOf }} = await import("./explorer/catalogue.js");
      const api = (await import("./explorer/api.js")).connect(new AbortController().signal, 60);
      const summaries = [];
      for (const given of argument) {{
        const family = named(given.family);
        const parameters = parametersOf(family, given);
        const state = {{ family, parameters, gradient: "prob", seed: 1 }};
        const scene = await module.load{kind.title()}(api, state);
        summaries.push({summary});
      }}
      return summaries;
    }})()"""
    return explorer.call(f"pictures/{kind}-scene.js", script, distributions)


def fragment_of(distribution):
    return "&".join(f"{name}={value}" for name, value in distribution.items())


def test_every_family_of_numbers_is_in_view(explorer):
    summary = """[
      scene.panels.draws.bars.outside,
      Math.max(...scene.panels.density.numbers),
      scene.panels.cdf.x.length,
    ]"""
    usual = [{"family": name} for name in FAMILIES]
    results = scenes(explorer, "numbers", usual + EXTREMES, summary)
    for distribution, (outside, peak, points) in zip(usual + EXTREMES, results, strict=True):
        assert (outside < 1000, peak > 0, 0 < points < 500) == (True,) * 3, distribution


def test_every_family_of_vectors_has_a_picture_or_a_reason(explorer):
    distributions, kinds = map(list, zip(*PICTURES_OF_VECTORS, strict=True))
    assert scenes(explorer, "vectors", distributions, "scene.joint.kind") == kinds
    explorer.visit("family=lkj_cholesky&dim=1")
    assert explorer.text("#joint .note") == "Every draw is the same, so there is no picture."
    assert not explorer.shows("#joint .chart")


def test_the_unusual_ones_are_drawn(explorer):
    distributions = [{"family": "categorical"}, {"family": "discrete_uniform"}, *EXTREMES[::3]]
    if is_thorough():
        offered = DISTRIBUTIONS.keys() - {"mixture", "transformed", "truncated"}
        distributions = [*({"family": name} for name in offered), *EXTREMES]
    for distribution in distributions:
        explorer.visit(fragment_of(distribution))
        assert explorer.text("#problem") == "", distribution


def test_the_charts_and_commands_are_of_the_distribution_in_the_address(explorer):
    explorer.visit("family=Pareto&scale=0.2e+1&alpha=1.5&gradient=log_sf")
    pareto = Pareto(2, 1.5)
    statistics = explorer.statistics()
    assert [statistics[x] for x in ("mean", "variance", "skewness")] == ["6", "∞", "undefined"]
    assert explorer.run_command()["results"]["mean"] == 6
    for chart, operation in {"density": "prob", "cdf": "cdf", "tail": "sf"}.items():
        (curve,) = explorer.traces(chart)
        assert curve["y"] == getattr(pareto, operation)(curve["x"]).tolist()
        explorer.press(f"[data-request={chart}]")
        assert explorer.run_command()["result"] == curve["y"]
    _, derivative = explorer.traces("gradient")
    assert derivative["y"] == pareto.gradient("log_sf", derivative["x"]).gradient["alpha"].tolist()
    copied = explorer.page.evaluate(
        """() => {
          document.querySelector("[data-request=gradient]").click();
          document.querySelector("#copy").click();
          return String(getSelection());
        }"""
    )
    assert "/v1/log_sf/gradient" in copied
    assert explorer.run_command()["gradient"]["alpha"] == derivative["y"]


def test_a_wide_distribution_is_no_spike(explorer):
    explorer.visit("family=log_normal&loc=8&scale=2.5")
    (density,) = explorer.traces("density")
    x, y = np.array(density["x"]), np.array(density["y"])
    assert y.tolist() == (x * LogNormal(8, 2.5).prob(x)).tolist()
    assert np.mean(y > y.max() / 2) > 0.3
    assert "log scale" in explorer.text("#density .chart")
    bars, _ = explorer.traces("draws")
    assert np.dot(bars["y"][:-1], np.diff(np.log(bars["x"]))) == pytest.approx(1, abs=0.01)


def test_wide_counts_keep_their_peaks(explorer):
    explorer.visit("family=zipf&power=1.3")
    (mass,) = explorer.traces("density")
    assert max(mass["y"]) == Zipf(1.3).prob(1)
    explorer.visit("family=beta_binomial&total_count=5000&concentration1=0.3&concentration0=0.3")
    (mass,) = explorer.traces("density")
    ends = [-1, 0, 1, 4999, 5000, 5001]
    drawn = dict(zip(mass["x"], mass["y"], strict=True))
    assert [drawn[x] for x in ends] == BetaBinomial(5000, 0.3, 0.3).prob(ends).tolist()


def test_a_pole_does_not_flatten_the_rest_of_a_curve(explorer):
    explorer.visit("family=generalized_pareto&concentration=-1.5")
    for chart in ("density", "draws", "gradient"):
        heights = np.abs([y for y in explorer.traces(chart)[-1]["y"] if y])
        assert heights.max() < 1e4 * np.median(heights), chart


def test_a_curve_that_is_narrower_than_its_points_says_so(explorer):
    explorer.visit("family=normal&loc=1e15&scale=0.01")
    assert explorer.text("#density h2") == "Density too narrow to draw to scale"
    explorer.visit("family=normal&loc=1e9&scale=0.01")
    assert explorer.text("#density h2") == "Density"


@pytest.mark.parametrize(("loc", "scale"), [("101325.72", "0.28"), ("1000000000.5", "1e-4")])
def test_a_narrow_distribution_has_labels_apart_and_enough_digits(explorer, loc, scale):
    explorer.visit(f"family=normal&loc={loc}&scale={scale}")
    assert explorer.statistics()["mean"] == loc
    charts = explorer.page.eval_on_selector_all(
        "#charts .of-numbers .chart",
        """all => all.map((node) => [...node.querySelectorAll(".xtick text")].map((label) => {
          const { left, right } = label.getBoundingClientRect();
          return { left, right, text: label.textContent };
        }))""",
    )
    for labels in charts:
        assert len({label["text"] for label in labels}) == len(labels) > 1
        assert all(a["right"] + 4 < b["left"] for a, b in pairwise(labels))


def test_the_contours_of_a_normal_enclose_their_shares(explorer):
    # Within a squared distance r of a standard normal's middle lies 1 - exp(-r / 2) of it.
    for size, options, tolerance in [(2, "", 0.03), (3, "&x=2&y=0", 0.1)]:
        loc, matrix = [0, 0, 5][:size], np.eye(size, dtype=int).tolist()
        explorer.visit(f"family=multivariate_normal&loc={loc}&covariance_matrix={matrix}{options}")
        draws, contours = explorer.traces("joint")
        middle = loc[-1]
        assert np.mean(draws["x"]) == pytest.approx(middle, abs=0.1)
        distances = np.add.outer(
            np.square(contours["y"]), np.square(np.subtract(contours["x"], middle))
        )
        shares = np.array(contours["z"], float)
        for level in (0.1, 0.5, 0.9):
            on_line = np.abs(shares - level) < 0.01
            assert np.median(-np.expm1(-distances[on_line] / 2)) == pytest.approx(
                level, abs=tolerance
            )
        assert ("estimated" in explorer.text("#joint .note")) == (size == 3)
    explorer.page.select_option("#across-coordinate", "0")
    assert explorer.page.url.endswith("&x=0&y=2")


def test_counts_are_ringed_by_their_probabilities(explorer):
    explorer.visit("family=multinomial&total_count=3&probs=[1,2,3]")
    _, rings = explorer.traces("joint")
    counts = [[x, y, 3 - x - y] for x, y in zip(rings["x"], rings["y"], strict=True)]
    expected = Multinomial(3, probs=[1, 2, 3]).prob(counts)
    assert [float(text) for text in rings["text"]] == pytest.approx(expected, rel=1e-3)


def test_old_pictures_do_not_pass_for_new_ones_while_the_server_is_silent(explorer):
    page = explorer.page
    explorer.visit("family=laplace")
    page.evaluate(
        """() => {
          const real = AbortSignal.timeout;
          const clock = new AbortController();
          AbortSignal.timeout = () => clock.signal;
          window.timeOut = () => { AbortSignal.timeout = real; clock.abort(); };
        }"""
    )
    explorer.hold("sample")
    page.fill("#box-loc", "1")
    expect(page.locator("#density .chart")).to_have_css("opacity", "0.3")
    assert page.is_disabled("#copy")
    explorer.choose("pareto")
    assert not page.is_visible("#density .chart")
    page.evaluate("timeOut()")
    assert "no answer in 20 seconds" in explorer.text("#problem")
    page.unroute_all(behavior="ignoreErrors")
    explorer.press("#problem button")
    assert explorer.statistics()["mean"] == "1.25"
    assert explorer.shows("#density .chart")
