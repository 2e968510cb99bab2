"""/docs, in a real browser that can reach only the server."""

import pytest
from playwright.sync_api import sync_playwright

from followspot_protocol import CreateSession
from tests.programs import find_program
from tests.service.wire import BOX, FRAMES, boxes_of, encode
from tests.web.camera import QUIET_FLAGS

FIRST_FILE = {"name": "first.png", "mimeType": "image/png", "buffer": encode(FRAMES[0])}


@pytest.fixture(scope="module")
def page(server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_program("chromium"), args=QUIET_FLAGS
        )
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        page.goto(f"{server.url}/docs")
        yield page


def open_form(page, operation):
    block = page.locator(f".opblock[id*={operation}]")
    block.locator(".opblock-summary-control").click()
    block.locator(".body-param-content-type select").select_option("multipart/form-data")
    block.get_by_role("button", name="Try it out").click()
    block.locator("input[type=file]").wait_for()
    return block


def execute(page, block):
    with page.expect_response(lambda response: response.request.method == "POST") as answered:
        block.get_by_role("button", name="Execute").click()
    assert answered.value.ok, answered.value.text()
    return answered.value.json()


def test_the_forms_are_complete_and_succeed_as_offered(page):
    new_session = open_form(page, "create_session")
    rows = new_session.locator("tr[data-property-name]").all()
    offered = {row.get_attribute("data-property-name") for row in rows}
    assert offered == set(CreateSession.model_fields)
    state = execute(page, new_session)
    new_session.locator("input[type=file]").set_input_files(FIRST_FILE)
    assert execute(page, new_session)["next_frame"] == 1

    frame = open_form(page, "track_frame")
    frame.get_by_placeholder("session_id").fill(state["id"])
    frame.locator("input[type=file]").set_input_files(FIRST_FILE)
    assert boxes_of([execute(page, frame)]) == [BOX]
