"""The explorer, as a person uses it."""

import json
import os
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.servers import live_server
from tests.toolchains import program
from variate import FAMILIES, Gamma, Pareto

CHARTS = ["density", "cdf", "tail", "draws", "gradient"]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page(tab):
    """The tab with no data in it. It must raise no error."""
    tab.fill("#numbers", "")
    tab.click("#fit")
    yield tab
    assert tab.page_errors() == []


def settle(page):
    page.wait_for_selector("main[aria-busy=false]:not(:has([aria-busy=true]))")


def visit(page, fragment):
    settle(page)
    page.evaluate(
        """fragment => {
          history.replaceState(null, "", `#${fragment}`);
          dispatchEvent(new Event("hashchange"));
        }""",
        fragment,
    )
    settle(page)


def traces(page, chart):
    settle(page)
    script = "node => node.data.map(({ x, y, name }) => ({ x, y, name }))"
    return page.eval_on_selector(f"#{chart} .chart", script)


def listed(page, panel):
    settle(page)
    terms, texts = (page.locator(f"#{panel} {tag}").all_text_contents() for tag in ("dt", "dd"))
    return dict(zip(terms, texts, strict=True))


def run_shown_command(page, **variables):
    settle(page)
    program("curl")
    command, environment = page.text_content("#request pre"), os.environ | variables
    done = subprocess.run(command, shell=True, env=environment, capture_output=True, check=True)
    return json.loads(done.stdout)


def fit(page, text):
    page.fill("#numbers", text)
    page.click("#fit")
    settle(page)


def test_every_family_is_offered_and_drawn(page):
    offered = page.eval_on_selector_all("#family option", "all => all.map(option => option.value)")
    assert sorted(offered) == sorted(FAMILIES)
    for family in offered:
        page.select_option("#family", family)
        bars, density = traces(page, "draws")
        assert page.text_content("#problem") == "", family
        assert f"family={family}&" in page.url
        assert max(filter(None, density["y"])) > 0, family
        assert 0.8 < sum(bars["y"]) * (bars["x"][1] - bars["x"][0]) < 1.001, family


def test_the_charts_show_the_distribution_in_the_url(page):
    visit(page, "family=Pareto&scale=2&alpha=1.5&gradient=log_sf")
    pareto = Pareto(2, 1.5)
    for chart, operation in {"density": "prob", "cdf": "cdf", "tail": "sf"}.items():
        (curve,) = traces(page, chart)
        assert curve["y"] == getattr(pareto, operation)(curve["x"]).tolist()
    _, derivative = traces(page, "gradient")
    assert derivative["y"] == pareto.gradient("log_sf", derivative["x"]).gradient["alpha"].tolist()
    statistics = listed(page, "statistics")
    assert [statistics[name] for name in ("mean", "variance", "skewness")] == [
        "6",
        "∞",
        "undefined",
    ]


@pytest.mark.parametrize(
    "fragment",
    [
        "family=normal&loc=-1e15&scale=1e-3",
        "family=normal&scale=1e-300",
        "family=pareto&alpha=0.01",
        "family=beta&concentration1=0.05&concentration0=0.05",
        "family=poisson&rate=0",
        "family=poisson&rate=1e12",
        "family=bernoulli&probs=1",
        "family=nonsense&seed=-1&gradient=nonsense&curl=constructor&rate=abc",
    ],
)
def test_an_extreme_url_is_drawn(page, fragment):
    visit(page, fragment)
    assert page.text_content("#problem") == ""
    assert 0 < len(traces(page, "cdf")[0]["x"]) < 500


def test_a_drag_moves_the_curve_and_then_the_axis(page):
    visit(page, "family=normal")
    points = traces(page, "density")[0]["x"]
    page.get_by_label("loc slider").hover()
    page.mouse.down()
    page.get_by_label("loc slider").hover(position={"x": 190, "y": 10})
    (dragged,) = traces(page, "density")
    assert (dragged["x"][0], dragged["x"][-1]) == (points[0], points[-1])
    assert dragged["x"][np.argmax(dragged["y"])] > 1
    page.mouse.up()
    assert traces(page, "density")[0]["x"][0] > points[0] + 1


def test_the_url_keeps_what_was_changed(page):
    visit(page, "family=binomial")
    page.get_by_label("total_count slider").press("ArrowRight")
    page.get_by_text("use logits").click()
    page.get_by_role("spinbutton", name="logits").fill("0")
    page.select_option("#operation", "cdf")
    page.click("#draw-again")
    before = [traces(page, chart) for chart in CHARTS]
    assert page.url.endswith("#family=binomial&total_count=21&logits=0&gradient=cdf&seed=2")
    page.reload()
    assert [traces(page, chart) for chart in CHARTS] == before
    assert listed(page, "statistics")["mean"] == "10.5"


def test_the_command_gives_what_is_on_screen(page):
    visit(page, "family=laplace&loc=1&scale=3")
    assert run_shown_command(page)["results"]["variance"] == 18
    for chart in ("density", "cdf", "tail"):
        page.click(f"[data-request={chart}]")
        assert run_shown_command(page)["result"] == traces(page, chart)[0]["y"]
    page.click("[data-request=gradient]")
    assert run_shown_command(page)["gradient"]["loc"] == traces(page, "gradient")[0]["y"]


def test_a_bad_parameter_is_marked_until_it_is_mended(page):
    visit(page, "family=uniform&low=3&high=2")
    expect(page.locator("#problem")).to_have_text("high must be greater than low")
    expect(box := page.get_by_role("spinbutton", name="high")).to_have_attribute(
        "aria-invalid", "true"
    )
    box.fill("5")
    assert listed(page, "statistics")["mean"] == "4"
    expect(page.locator("#problem")).to_be_hidden()


def test_a_spreadsheets_column_is_fitted(page):
    visit(page, "family=gamma")
    data = Gamma(3, 0.001).sample(500, seed=1).round(2)
    fit(page, "loss\r\n" + "".join(f"${x:,.2f}\r\n" for x in data))
    fitted = Gamma.fit(data).distribution
    assert f"concentration={fitted.concentration}" in page.url
    assert "±" in listed(page, "estimates")["rate"]
    _, points = traces(page, "qq")
    assert (points["y"][0], points["y"][-1]) == (data.min(), data.max())
    assert points["x"][0] == fitted.icdf(0.5 / 500)
    _, density = traces(page, "overlay")
    assert density["y"] == fitted.prob(density["x"]).tolist()
    page.click("[data-request=fit]")
    assert run_shown_command(page)["n"] == 500


def test_a_parameter_is_held_and_another_family_is_fitted_at_once(page):
    visit(page, "family=normal&loc=0")
    page.check("#fixed [name=loc]")
    fit(page, "3, -3, 3, 3")
    estimates = listed(page, "estimates")
    assert (estimates["loc"], estimates["scale"].split()[0]) == ("0 (fixed)", "3")
    page.select_option("#family", "exponential")
    expect(page.locator("#fit-problem")).to_contain_text("value[1]")
    expect(page.locator("#estimates")).to_be_hidden()


def test_the_families_are_ranked(page):
    visit(page, "family=geometric")
    page.fill("#numbers", str(np.random.default_rng(1).poisson(9, 200).tolist()))
    page.click("#rank")
    expect(page.locator("#ranking li").first).to_contain_text("Poisson")
    assert "rate" in listed(page, "estimates")


def test_an_ambiguous_column_is_a_question(page):
    visit(page, "family=exponential")
    fit(page, "500\n1,500")
    expect(page.locator("#fit-problem")).to_contain_text("Line 2")
    page.get_by_text("Commas mark thousands").click()
    assert listed(page, "estimates")["rate"].startswith("0.001 ")


def test_a_callers_text_stays_text(page):
    visit(page, f"family={MARKUP}&curl={MARKUP}&gradient={MARKUP}")
    fit(page, f"1\n{MARKUP}")
    expect(page.locator("#fit-problem")).to_contain_text(MARKUP)
    fit(page, f"a{MARKUP}\n1\n2")
    expect(page.locator("#reading")).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0


def test_on_a_phone_with_a_key_and_no_internet(browser):
    with live_server(api_keys="sesame") as server:
        phone = browser.new_page(viewport={"width": 360, "height": 740}, is_mobile=True)
        urls = []
        phone.on("request", lambda request: urls.append(request.url))
        phone.goto(str(server.base_url))
        phone.fill("#key", "wrong")
        phone.press("#key", "Enter")
        expect(phone.locator("#key-refused")).to_be_visible()
        phone.fill("#key", "sesame")
        phone.press("#key", "Enter")
        expect(phone.locator("#statistics dd").first).to_have_text("1.5")
        assert run_shown_command(phone, VARIATE_API_KEY="sesame")["results"]["mean"] == 1.5
        phone.click("#example")
        expect(phone.locator("#qq")).to_be_visible()
        settle(phone)

        assert "sesame" not in phone.url + phone.inner_text("body")
        assert all(url.startswith(str(server.base_url)) for url in urls)
        assert phone.evaluate("document.documentElement.scrollWidth") == 360
        phone.close()


# Every way to write the same three numbers.
@pytest.mark.parametrize(
    "text",
    [
        "1234.5\n-2\n0.25",
        "\nloss (€)\r\n1234.5\t\r\n\r\n−2\r\n2.5E-01\r\n",
        "$1,234.50\n-$2.00\n$0.25",
        "1.234,50 €\n-2,00 €\n0,25 €",
        "1\u202f234,5\n-2\n0,25",
        "1234.5\t-2\t.25",
        "1234.5,-2,0.25",
        "1234,5; -2; 0,25",
        "[1234.5, -2,\n 0.25]",
    ],
)
def test_pasted_numbers_are_read(tab, text):
    assert read_numbers(tab, text) == [1234.5, -2, 0.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "Paste some numbers"),
        ("1\n\nn/a\n3", "Line 3: “n/a” is not a number"),
        ("NaN\n1\n2", "Line 1"),
        ("loss\neuros\n1", "Line 2"),
        ("1\n12%", "Line 2"),
        ("1\n0x10", "Line 2"),
        ("1\n1e999", "Line 2"),
        ("1\n2024-01-31", "Line 2"),
        ("1\n1 234", "Line 2"),
        ("1,234.5\n2,5", "Line 2"),
        ("1\t2\n3\t4", "Line 1: “1\t2” has 2 numbers"),
        ("1.5,2.5\n3.5,4.5", "Line 1"),
        ("1, 2, three", "Line 1: “three” is not a number"),
        ("950\n1,200", "Line 2: “1,200” can be read in more than one way"),
        ("1,5 2,5", "more than one way"),
    ],
)
def test_unclear_text_gets_its_line_named(tab, text, message):
    assert message in read_numbers(tab, text)


def read_numbers(tab, text):
    script = """text => import("./explorer/paste.js")
      .then((paste) => paste.readNumbers(text).values)
      .catch((error) => error.message)"""
    return tab.evaluate(script, text)
