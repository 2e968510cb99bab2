import re

import httpx
from playwright.sync_api import expect

from tests.programs import wait_until

KEY = "???>>>a/key+with=awkward~characters"


def test_the_track_survives_a_dropped_connection(visit, valkey, start_server):
    server = start_server(store=valkey.url)
    viewer = visit(server.url)
    viewer.open_camera()
    viewer.add(0)
    viewer.expect_following(0)
    requests = []
    viewer.page.on("request", lambda request: requests.append(request.method))
    server.stop()
    expect(viewer.connection).to_have_text("Reconnecting…")
    start_server(store=valkey.url, port=server.port)
    expect(viewer.connection).to_have_text("Connected")
    viewer.expect_following(0)
    assert "POST" not in requests


def test_targets_go_on_when_the_server_has_forgotten_the_session(visit, start_server):
    def expect_found():
        expect(viewer.targets.locator(".status").first).to_contain_text("Tracking")
        wait_until(lambda: any(box.iou(viewer.true_box(1)) > 0.6 for box in viewer.look().boxes))

    server = start_server()
    viewer = visit(server.url)
    viewer.page.evaluate("window.lens = 'still'")
    viewer.open_camera()
    server.stop()
    expect(viewer.connection).to_have_text("Reconnecting…")
    viewer.add(1)
    expect(viewer.page.locator("#hint")).to_contain_text("when the server is back")
    server = start_server(port=server.port)
    expect(viewer.page.get_by_alt_text("Template 1", exact=True)).to_be_visible()
    expect_found()

    viewer.page.evaluate("window.lens = 'covered'")
    doubt = re.compile("◐ Occluded|✕ Lost")
    expect(viewer.targets.first).to_contain_text(doubt)
    assert doubt.search(viewer.look().words[0])
    server.stop()
    expect(viewer.connection).to_have_text("Reconnecting…")
    start_server(port=server.port)
    viewer.button("walsa").click()
    expect(viewer.targets.locator(".status")).to_have_text([doubt, doubt])
    viewer.page.evaluate("window.lens = 'still'")
    expect_found()
    expect(viewer.alert).to_be_hidden()


def test_a_restart_with_another_key_asks_for_it_and_leaves_no_hole(visit, start_server):
    def give(key):
        viewer.page.get_by_label("API key", exact=True).fill(key)
        viewer.page.keyboard.press("Enter")

    server = start_server()
    viewer = visit(server.url)
    expect(viewer.targets.first).to_contain_text("Tracking")
    server.stop()
    start_server(port=server.port, api_keys=[KEY])
    give(f"\N{LEFT DOUBLE QUOTATION MARK}{KEY}")
    expect(viewer.page.locator("#key-note")).to_contain_text("curly quotes")
    viewer.page.get_by_label("API key", exact=True).fill(KEY)
    viewer.page.keyboard.press("Escape")
    viewer.button("Enter the key…").click()
    give(KEY)
    expect(viewer.connection).to_have_text("Connected")
    at_return = int(viewer.download()[-1]["frame"])
    rows = wait_until(lambda: (rows := viewer.download())[at_return + 10 :] and rows)
    assert [int(row["frame"]) for row in rows] == list(range(len(rows)))


def test_a_key_is_asked_for_and_leaving_ends_the_session(visit, start_server):
    server = start_server(api_keys=[KEY])
    viewer = visit(server.url)
    addresses = []
    viewer.page.on("websocket", lambda socket: addresses.append(socket.url))
    for key, outcome in [("wrong", "That key was refused"), (KEY, "Tracking")]:
        viewer.page.get_by_label("API key", exact=True).fill(key)
        viewer.button("Connect").click()
        expect(viewer.page.locator("#key-note, .status").get_by_text(outcome)).to_be_visible()
    assert [address.rpartition("/")[2] for address in addresses] == ["stream?mode=lossless"]

    def sessions():
        headers = {"Authorization": f"Bearer {KEY}"}
        return httpx.get(f"{server.url}/sessions", headers=headers, timeout=60).json()["sessions"]

    [first] = sessions()
    viewer.page.reload()
    expect(viewer.targets.first).to_contain_text("Tracking")
    wait_until(lambda: first not in sessions())
