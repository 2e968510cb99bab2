"""Keys, origins, host names, and what the server lets out."""

import json
from base64 import urlsafe_b64encode

import pytest
from pydantic import ValidationError
from websockets.exceptions import InvalidStatus

from followspot_service import ServerSettings
from tests.service.wire import BOX, FRAMES, TRACKER, Remote, http, raw, refusal

KEY = "k/e+y="
BEARER = {"Authorization": f"Bearer {KEY}"}
NEW = {"box": BOX, "tracker": TRACKER}


def test_a_key_is_needed_for_all_but_probes_and_the_page(start_server):
    server = start_server(api_keys=["other", KEY])
    for path in ("/healthz", "/readyz", "/", "/openapi.json"):
        assert http.get(server.url + path).status_code == 200
    for path in ("/sessions", "/sessions/x", "/metrics", "/trackers"):
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}):
            assert refusal(http.get(server.url + path, headers=headers)) == (401, "unauthorized")
    remote = Remote(
        server, http.post(f"{server.url}/sessions", json=NEW, headers=BEARER).json()["id"]
    )
    assert http.get(f"{server.url}/sessions", headers=BEARER).json() == {"sessions": [remote.id]}

    with pytest.raises(InvalidStatus, match="401"), remote.stream():
        pass
    with remote.stream(additional_headers=BEARER) as socket:
        assert socket.ask(raw(FRAMES[0]))["type"] == "result"
    offer = "key." + urlsafe_b64encode(KEY.encode()).decode().rstrip("=")
    with remote.stream(subprotocols=["followspot", offer]) as socket:
        assert socket.connection.subprotocol == "followspot"


def test_the_clients_variable_also_guards_a_server(start_server, monkeypatch):
    monkeypatch.setenv("FOLLOWSPOT_API_KEY", KEY)
    url = f"{start_server().url}/sessions"
    assert refusal(http.post(url, json=NEW)) == (401, "unauthorized")
    assert http.post(url, json=NEW, headers=BEARER).status_code == 201
    assert ServerSettings(api_keys=[]).api_keys == []
    monkeypatch.setenv("FOLLOWSPOT_API_KEYS", "a,b")
    assert ServerSettings().api_keys == ["a", "b"]


def test_without_keys_nobody_lists_sessions(server):
    assert refusal(http.get(f"{server.url}/sessions")) == (403, "forbidden")


@pytest.mark.parametrize("origin", ["https://elsewhere.example", "http://127.0.0.1:1", "null"])
def test_a_foreign_page_is_refused(server, origin):
    response = http.post(f"{server.url}/sessions", json=NEW, headers={"Origin": origin})
    assert refusal(response) == (403, "forbidden")
    remote = Remote.create(server)
    with pytest.raises(InvalidStatus, match="403"), remote.stream(origin=origin):
        pass
    with remote.stream(origin=server.url) as socket:
        assert socket.ask({"type": "state"})["id"] == remote.id


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:80", 200), ("[::1]:80", 200), ("rebound.example", 403), ("[", 403), ("", 403)],
)
def test_a_foreign_host_name_is_refused(server, host, status):
    assert http.get(f"{server.url}/metrics", headers={"Host": host}).status_code == status


def test_named_hosts_and_origins_pass(start_server):
    server = start_server(allowed_hosts=["track.example"], allowed_origins=["https://app.example/"])
    headers = {
        "Host": "track.example",
        "Origin": "https://app.example",
        "X-Forwarded-Proto": "https",
    }
    response = http.post(f"{server.url}/sessions", json=NEW, headers=headers)
    assert response.json()["stream_url"].startswith("wss://track.example/sessions/")
    assert response.headers["Access-Control-Allow-Origin"] == "https://app.example"


def test_settings_refuse_an_open_door(monkeypatch):
    with pytest.raises(ValidationError, match="--allow-anonymous"):
        ServerSettings(host="0.0.0.0")
    monkeypatch.setenv("FOLLOWSPOT_API_KEYS", "")
    with pytest.raises(ValidationError, match="--allow-anonymous"):
        ServerSettings(host="0.0.0.0")
    with pytest.raises(ValidationError, match="not empty"):
        ServerSettings(host="0.0.0.0", api_keys=[""])
    assert ServerSettings(host="0.0.0.0", allow_anonymous=True).api_keys == []
    monkeypatch.setenv("FOLLOWSPOT_API_KEYS", "one, two")
    assert ServerSettings(host="0.0.0.0").api_keys == ["one", "two"]


def test_logs_are_json_and_hold_no_id_or_key(start_server, capfd):
    server = start_server(log_level="debug", log_format="json", api_keys=[KEY])
    remote = Remote(
        server, http.post(f"{server.url}/sessions", json=NEW, headers=BEARER).json()["id"]
    )
    with remote.stream(additional_headers=BEARER) as socket:
        socket.ask_each([raw(FRAMES[0]), b"bad"])
    metrics = http.get(f"{server.url}/metrics", headers=BEARER).text
    server.stop()
    logs = capfd.readouterr().err
    assert "stream opened" in [json.loads(line)["event"] for line in logs.splitlines()]
    assert "followspot_frame_seconds_count 1.0" in metrics
    assert 'followspot_errors_total{code="bad_frame"} 1.0' in metrics
    assert len(remote.id) >= 32 and remote.id not in logs + metrics and KEY not in logs


def test_unknown_routes_have_the_one_error_shape(server):
    assert refusal(http.get(f"{server.url}/nothing")) == (404, "not_found")
    assert refusal(http.get(f"{server.url}/static/nothing")) == (404, "not_found")
    assert refusal(http.put(f"{server.url}/healthz")) == (405, "method_not_allowed")
    assert refusal(http.delete(f"{server.url}/sessions/x/targets/y")) == (422, "bad_request")
