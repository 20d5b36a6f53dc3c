"""The address, the picker, the boxes and the sliders."""

import math
from urllib.parse import quote

import numpy as np
from playwright.sync_api import expect

from tests.servers import live_server
from tests.service.explorer.using import MARKUP, Explorer
from variate.registry import DISTRIBUTIONS

FAULTY_LINKS = {
    "family=pareto&alpha=1,5": "alpha is “1,5”, which is not a number. Write decimals with a point",
    "family=pareto&alpha=": "alpha is empty",
    "family=pareto&alpha=0x10": "not a number",
    "family=pareto&alpha=[1,2]": "not a number",
    "family=pareto&alpha=1e999": "alpha must be greater than 0 and finite",
    "family=paretto&alpha=2": "did you mean pareto?",
    "family=mixture": "this page has no picture of it",
    "family=pareto&alhpa=2": "“alhpa”, but Pareto takes scale and alpha",
    "family=pareto&alpha=2&alpha=3": "“alpha” more than once",
    "family=pareto&constructor=1": "“constructor”",
    "family=pareto&seed=-1": "seed is “-1”",
    "family=pareto&gradient=pdf": "gradient is “pdf”",
    "family=pareto&curl=constructor": "curl is “constructor”",
    "family=bernoulli&probs=0.5&logits=1": "logits",
    "family=dirichlet&concentration=[[1,2],[3,4]]": "It must be a list of numbers",
    "family=lkj_cholesky&dim=500": "A draw has 250,000 numbers",
    f"family={quote(MARKUP)}": "<img src=x",
    f"family=pareto&alpha={quote(MARKUP)}": MARKUP,
    f"family=pareto&{quote(MARKUP)}=1": MARKUP,
    f"family=copula&marginals={quote(MARKUP)}": MARKUP,
}


def test_a_faulty_link_is_named_and_left_as_it_is(explorer):
    explorer.visit("family=laplace")
    for fragment, message in FAULTY_LINKS.items():
        explorer.follow(fragment)
        assert message in explorer.text("#problem")
        assert explorer.page.url.endswith(f"#{fragment}")
        assert not explorer.page.is_visible("#statistics dl"), fragment
    assert explorer.page.locator("main img").count() == 0
    explorer.visit("family=pareto&alpha=2&utm=1")
    explorer.press("#ignore")
    assert explorer.statistics()["mean"] == "2"


def test_a_link_may_have_a_query_in_place_of_its_fragment(explorer):
    go = "url => { history.replaceState(null, '', url); dispatchEvent(new Event('hashchange')); }"
    for url, mean in [("/?family=pareto&alpha=2", "2"), ("/?utm=1", "1.5"), ("/", "1.5")]:
        explorer.page.evaluate(go, url)
        assert explorer.statistics()["mean"] == mean


def test_an_optional_parameter_is_added_and_left_out(explorer):
    explorer.visit("family=copula")
    gaussian = explorer.statistics()["entropy"]
    assert '"df"' not in explorer.text("#request pre")
    explorer.press("text=add df")
    assert '"df": 4' in explorer.text("#request pre")
    assert explorer.page.url.endswith("&df=4")
    assert explorer.statistics()["entropy"] != gaussian
    explorer.press("text=leave out df")
    assert explorer.statistics()["entropy"] == gaussian
    assert "df=" not in explorer.page.url


def test_a_box_without_a_valid_number_is_marked_until_it_is_mended(explorer):
    explorer.visit("family=uniform&low=3&high=2")
    box = explorer.page.locator("#box-high")
    assert explorer.text("#problem") == "high must be greater than low"
    box.fill("")
    assert explorer.text("#problem") == "high is empty. Give it a number."
    box.press_sequentially("1,5")
    assert "“1,5”" in explorer.text("#problem")
    assert box.get_attribute("aria-invalid") == "true"
    assert explorer.page.is_disabled("#copy")
    box.fill("5")
    assert explorer.statistics()["mean"] == "4"
    assert not explorer.shows("#problem")


def test_a_box_shows_every_digit(explorer):
    explorer.visit("family=gamma&concentration=3.8333071234567891e-7&rate=-1.2345678901234567e-100")
    script = "boxes => boxes.map((box) => [box.value, box.scrollWidth <= box.clientWidth])"
    assert explorer.page.eval_on_selector_all(".parameter input[name]", script) == [
        [repr(3.8333071234567891e-7).replace("-07", "-7"), True],
        [repr(-1.2345678901234567e-100), True],
    ]


def test_the_address_keeps_what_was_changed(explorer):
    page = explorer.page
    explorer.visit("family=binomial&probs=0.5")
    page.get_by_label("total_count slider").press("ArrowRight")
    explorer.press("text=use logits")
    page.select_option("#operation", "cdf")
    explorer.press("#draws .again")
    before = [explorer.traces(chart) for chart in ("gradient", "draws")]
    fragment = page.url.partition("#")[2]
    assert fragment == "family=binomial&total_count=21&logits=0&gradient=cdf&seed=2"
    explorer.visit("family=nothing")
    explorer.visit(fragment)
    assert [explorer.traces(chart) for chart in ("gradient", "draws")] == before
    assert explorer.statistics()["mean"] == "10.5"


def test_a_family_is_chosen_by_keyboard_and_is_a_step_in_the_history(explorer):
    page = explorer.page
    explorer.visit("family=pareto&alpha=2")
    page.press("#family", "Enter")
    offered = page.eval_on_selector_all("#families button", "all => all.map((node) => node.value)")
    assert sorted(offered) == sorted(DISTRIBUTIONS.keys() - {"mixture", "transformed", "truncated"})
    assert page.locator("#families h3").count() == 5
    page.keyboard.insert_text("lognormal")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#family")).to_be_focused()
    page.fill("#box-loc", "1")
    page.go_back()
    expect(page.locator("#family")).to_have_text("Pareto")
    assert explorer.statistics()["mean"] == "2"
    page.go_forward()
    expect(page.locator("#box-loc")).to_have_value("1")


def test_another_way_to_give_a_parameter_keeps_the_distribution(explorer):
    matrix = np.array([[4, 1, 0.5], [1, 3, -1], [0.5, -1, 2]])
    inverse, factor = np.linalg.inv(matrix), np.linalg.cholesky(matrix)
    cases = [
        ("binomial", "probs", 0.2, "logits", -math.log(4)),
        ("binomial", "logits", -math.log(4), "probs", 0.2),
        ("binomial", "probs", 1, "logits", None),
        ("binomial", "logits", 50, "probs", None),
        ("multinomial", "probs", [1, 0, 3], "logits", [0, -math.inf, math.log(3)]),
        ("multinomial", "logits", [800, 800 + math.log(3)], "probs", [0.25, 0.75]),
        ("wishart", "covariance_matrix", matrix.tolist(), "precision_matrix", inverse),
        ("wishart", "precision_matrix", inverse.tolist(), "scale_tril", factor),
        ("wishart", "scale_tril", factor.tolist(), "covariance_matrix", matrix),
        ("wishart", "covariance_matrix", [[2, 1], [0, 2]], "scale_tril", None),
        ("wishart", "covariance_matrix", [[1, 2], [2, 1]], "precision_matrix", None),
    ]
    results = explorer.call(
        "controls/alternatives.js",
        """import("./explorer/catalogue.js").then(({ named }) =>
          argument.map(([family, from, value, to]) => {
            const entry = (name) => named(family).parameters.find((p) => p.name === name);
            return module.convert(value, entry(from), entry(to));
          }))""",
        [list(case[:4]) for case in cases],
    )
    for result, (*case, expected) in zip(results, cases, strict=True):
        if expected is None:
            assert result is None, case
        else:
            np.testing.assert_allclose(result, expected, rtol=1e-12, err_msg=str(case))


def test_no_slider_breaks_a_relation_between_parameters(explorer, client):
    """Each slider of each family goes to either end, and the service must accept the result."""
    distributions = explorer.call(
        "controls/tracks.js",
        """import("./explorer/catalogue.js").then(({ families, parametersOf }) => {
          const isRelated = (p) => p.above || p.between || p.at_least || p.at_most;
          function pushed(family, end) {
            const state = { family, parameters: parametersOf(family) };
            return family.parameters.map((p) => {
              const track = module.trackFor(p, state.parameters);
              state.parameters[p.name] = module.allowedValue(p.name, track, track[end], state);
              return { family: family.family, ...state.parameters };
            });
          }
          return families
            .filter((family) => family.parameters.some(isRelated))
            .flatMap((family) => [...pushed(family, "min"), ...pushed(family, "max")]);
        })""",
    )
    assert {"uniform", "triangular"} <= {each["family"] for each in distributions}
    for distribution in distributions:
        assert client.post("/v1/mean", json={"distribution": distribution}).is_success, distribution
    explorer.visit("family=triangular&low=0&peak=1&high=3")
    explorer.page.get_by_label("low slider").press("End")
    assert explorer.text("#problem") == ""
    assert explorer.page.url.endswith("low=1&peak=1&high=3")


def test_a_drag_moves_the_curve_and_then_the_axis(explorer):
    page = explorer.page
    explorer.visit("family=normal")
    points = explorer.traces("density")[0]["x"]
    page.get_by_label("loc slider").hover()
    page.mouse.down()
    page.get_by_label("loc slider").hover(position={"x": 190, "y": 10})
    (dragged,) = explorer.traces("density")
    assert (dragged["x"][0], dragged["x"][-1]) == (points[0], points[-1])
    assert dragged["x"][np.argmax(dragged["y"])] > 1
    page.mouse.up()
    assert explorer.traces("density")[0]["x"][0] > points[0] + 1


def test_on_a_german_phone_with_a_key_and_no_internet(browser):
    with live_server(api_keys="sesame") as server:
        size = {"width": 360, "height": 740}
        phone = browser.new_page(viewport=size, is_mobile=True, locale="de-DE")
        explorer, urls = Explorer(phone), []
        phone.on("request", lambda request: urls.append(request.url))
        phone.goto(f"{server.base_url}#family=exponential")
        phone.fill("#key", "wrong")
        phone.press("#key", "Enter")
        expect(phone.locator("#key-refused")).to_be_visible()
        phone.fill("#key", "sesame")
        phone.press("#key", "Enter")
        assert explorer.run_command(VARIATE_API_KEY="sesame")["results"]["mean"] == 0.5
        assert phone.input_value("#format").startswith("1.234,5")
        phone.click("#example")
        assert explorer.shows("#qq")
        assert "," in phone.input_value("#numbers")
        assert explorer.text("#reading").startswith("300 numbers")

        assert "sesame" not in phone.url + phone.inner_text("body")
        assert all(url.startswith(str(server.base_url)) for url in urls)
        assert phone.evaluate("document.documentElement.scrollWidth") == 360
        phone.close()


def test_a_browser_asks_whether_its_copy_of_a_module_is_current(client):
    headers = client.get("/explorer/main.js").headers
    assert headers["cache-control"] == "no-cache"
    again = client.get("/explorer/main.js", headers={"If-None-Match": headers["etag"]})
    assert again.status_code == 304
