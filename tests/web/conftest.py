from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.camera import Clip, launch_firefox, launch_with_camera
from tests.web.viewer import Viewer

PATIENCE_MS = 90_000
DESKTOP = {"viewport": {"width": 1000, "height": 640}}


def pytest_itemcollected(item):
    """A browser on a busy machine now and then drops an input or a camera's frame."""
    if "visit" in item.fixturenames:
        item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture(scope="session")
def clip():
    return Clip()


@pytest.fixture
def engine():
    """Tests that run in both browsers replace it with a parameter."""
    return "chromium"


# Playwright runs an event loop for as long as it lives, which tests in other files must not meet.
@pytest.fixture(scope="module")
def launch(clip, tmp_path_factory):
    """Gives a browser, and the folder of its downloads if it does not announce them."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:

        @cache
        def browser_named(engine):
            folder = tmp_path_factory.mktemp(engine)
            if engine == "firefox":
                return launch_firefox(playwright, folder), folder
            return launch_with_camera(playwright, clip, folder), None

        yield browser_named


@pytest.fixture
def visit(launch, engine, clip):
    """Opens an address. An exception in the page, or a request elsewhere, fails the test."""
    browser, downloads = launch(engine)
    contexts, faults = [], []

    def open_page(url, path="", beside=None, **device):
        """`beside` is a viewer in whose browser profile the page opens."""
        if not beside:
            contexts.append(browser.new_context(**(device or DESKTOP)))
        page = (beside.page.context if beside else contexts[-1]).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        own = (url, "blob:", "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        viewer = Viewer(page, clip, downloads)
        page.goto(url + path)
        return viewer

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
