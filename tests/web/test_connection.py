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


def test_targets_return_when_the_server_has_forgotten_the_session(visit, start_server):
    server = start_server()
    viewer = visit(server.url)
    viewer.open_camera()
    viewer.add(1)
    viewer.expect_following(1)
    server.stop()
    expect(viewer.connection).to_have_text("Reconnecting…")
    start_server(port=server.port)
    viewer.expect_following(1)
    expect(viewer.page.get_by_role("alert")).to_be_hidden()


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
