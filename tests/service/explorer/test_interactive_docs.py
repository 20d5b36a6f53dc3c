"""The page at /docs, in a real browser."""

from playwright.sync_api import expect


def test_try_it_out_keeps_a_proxys_prefix(browser, client):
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
    page.goto(f"{root}/prefix/docs#/Statistics/mean")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".request-url pre")).to_have_text(f"{root}/prefix/v1/mean")
    expect(page.locator(".live-responses-table")).to_contain_text("1.25")
    page.close()
