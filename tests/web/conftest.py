import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.camera import Clip, launch_with_camera
from tests.web.viewer import Viewer

PATIENCE_MS = 45_000
DESKTOP = {"viewport": {"width": 1000, "height": 640}}


@pytest.fixture(scope="session")
def clip():
    return Clip()


# Playwright runs an event loop for as long as it lives, which tests in other files must not meet.
@pytest.fixture(scope="module")
def browser(clip, tmp_path_factory):
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield launch_with_camera(playwright, clip, tmp_path_factory.mktemp("camera"))


@pytest.fixture
def visit(browser, clip):
    """Opens an address. An exception in the page, or a request elsewhere, fails the test."""
    contexts, faults = [], []

    def open_page(url, path="", **device):
        contexts.append(browser.new_context(**(device or DESKTOP)))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        own = (url, "blob:", "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        viewer = Viewer(page, clip)
        page.goto(url + path)
        return viewer

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
