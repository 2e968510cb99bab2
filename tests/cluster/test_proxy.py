import signal

import cv2
import httpx
import pytest

from followspot_protocol import ErrorReply
from tests.cluster.feeds import Feed, streaming
from tests.programs import wait_until
from tests.scenes import backdrop


@pytest.fixture
def client(stack):
    with httpx.Client(base_url=stack.url, timeout=60) as client:
        yield client


def test_streams_are_spread_and_any_replica_passes_on_a_change(stack):
    feeds = [Feed("fused", seed) for seed in range(4)]
    with streaming(stack.url, feeds) as advance:
        advance(2)
        assert all(replica.stream_count() > 0 for replica in stack.replicas)
        for replica in stack.replicas:
            path = f"{replica.url}/sessions/{feeds[0].session.id}/targets/0/label"
            httpx.put(path, json={"label": replica.url}, timeout=60).raise_for_status()
            advance(10)
            _, [target] = feeds[0].answers[-1]
            assert target.label == replica.url


def test_the_stream_address_is_the_proxys_and_no_log_holds_the_id(stack, client):
    state = client.post("/sessions", json={"box": [60, 80, 40, 48]}).json()
    assert state["stream_url"].startswith(stack.url.replace("http", "ws") + "/")
    client.delete(f"/sessions/{state['id']}").raise_for_status()
    wait_until(lambda: " DELETE 204 " in stack.proxy.log.read_text())
    for process in stack.processes:
        assert state["id"] not in process.log.read_text()


def test_the_proxy_answers_to_its_name_in_compose_and_to_no_other(client):
    assert client.get("/trackers", headers={"Host": "proxy:8000"}).status_code == 200
    assert client.get("/trackers", headers={"Host": "proxy.example:8000"}).status_code == 403


def test_calls_go_round_a_dead_replica_and_with_none_the_refusal_is_ours(stack, client):
    first, second = stack.replicas
    first.stop(signal.SIGKILL)
    assert [client.get("/trackers").status_code for _ in range(4)] == [200] * 4
    second.stop(signal.SIGKILL)
    refusal = client.get("/trackers")
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
    assert ErrorReply.model_validate(refusal.json()).code == "not_ready"


def test_new_sessions_go_to_the_replica_that_has_room(stack, client):
    client.post("/sessions", json={"box": [60, 80, 40, 48]}).raise_for_status()
    full = stack.replicas[0]
    full.stop()
    full.environment["FOLLOWSPOT_MAX_SESSIONS"] = "1"
    try:
        stack.heal()
        wait_until(lambda: stack.proxy.replicas_up("vacant") == 1)
        first_image = cv2.imencode(".png", backdrop((1280, 720)))[1].tobytes()
        assert len(first_image) > 2**18
        for files in [{}, {"image": first_image}] * 4:
            fields = {"box": (None, "60,80,40,48")} | files
            assert client.post("/sessions", files=fields).status_code == 201
    finally:
        del full.environment["FOLLOWSPOT_MAX_SESSIONS"]
        full.stop()
