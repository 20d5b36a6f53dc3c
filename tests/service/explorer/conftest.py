import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.explorer.using import Explorer
from tests.toolchains import program

# Nothing but the page's own requests may leave the browser.
FLAGS = ["--disable-background-networking", "--disable-quic", "--no-proxy-server", "--disable-gpu"]
PATIENCE_MS = 60_000


@pytest.fixture(scope="package")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="package")
def tab(browser, client):
    """One tab for all, as loading the plotting library is most of a test's time."""
    tab = browser.new_page(viewport={"width": 1440, "height": 900}, locale="en-US")
    tab.set_default_timeout(PATIENCE_MS)
    tab.goto(str(client.base_url))
    return tab


@pytest.fixture
def explorer(tab):
    """The tab with no data in it. It must raise no error."""
    explorer = Explorer(tab)
    explorer.reset()
    yield explorer
    tab.unroute_all(behavior="ignoreErrors")
    assert tab.page_errors() == []
