"""The page at /docs, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from variate import Pareto
from variate.registry import DISTRIBUTIONS


@pytest.fixture(scope="module")
def docs(browser, client):
    """The page, behind a proxy."""
    root = str(client.base_url).rstrip("/")
    page = browser.new_page()

    def proxy(route):
        """Serves the prefix alone, and strips it without telling the service."""
        request = route.request
        if not request.url.startswith(f"{root}/prefix/"):
            return route.fulfill(status=404)
        path = request.url.removeprefix(f"{root}/prefix")
        reply = client.request(request.method, path, content=request.post_data_buffer)
        return route.fulfill(
            status=reply.status_code, content_type=reply.headers["content-type"], body=reply.content
        )

    page.route("**/*", proxy)
    page.goto(f"{root}/prefix/docs#/Quantiles/icdf")
    yield page
    assert page.page_errors() == []
    page.close()


def test_try_it_out_keeps_the_prefix_and_gives_one_distributions_quantiles(docs, client):
    docs.get_by_role("button", name="Execute").click()
    url = str(client.base_url.join("prefix/v1/icdf"))
    expect(docs.locator(".request-url pre")).to_have_text(url)
    reply = json.loads(docs.locator(".live-responses-table pre").first.text_content())
    assert reply["result"] == Pareto(1, 5).icdf([0.5, 0.9, 0.99]).tolist()


def test_a_distribution_is_not_a_row_of_objects(docs):
    docs.get_by_role("tab", name="Schema").first.click()
    field = docs.locator(".opblock-section-request-body .json-schema-2020-12-property").first
    expect(field.locator("strong").first).to_have_text("object")
    assert "object | object" not in docs.text_content("#swagger-ui")


def test_the_introduction_leads_to_the_families(docs):
    rows = docs.eval_on_selector_all(
        ".info details tbody tr", "rows => rows.map(row => [...row.cells].map(x => x.textContent))"
    )
    parameters = {family: names for family, names, _ in rows}
    assert parameters.keys() == DISTRIBUTIONS.keys()
    assert parameters["binomial"] == "total_count, probs or logits"
    assert docs.eval_on_selector(".description a", "link => link.href").endswith("/prefix/")


def test_an_operation_is_found_by_its_usual_name(docs):
    summaries = " ".join(docs.locator(".opblock-summary-description").all_text_contents())
    for word in ("percentile", "PDF", "standard deviation", "CVaR", "confidence interval"):
        assert word in summaries
    docs.get_by_role("searchbox").fill("Percentile")
    paths = ["/v1/icdf", "/v1/icdf/gradient", "/v1/median", "/v1/median/gradient"]
    expect(docs.locator(".opblock-summary-path")).to_have_text(paths)
