"""The learned proposer, which only whoever runs the server can turn on."""

import followspot
from tests.fused.tiny_network import write_tiny_network
from tests.service.wire import FRAMES, Remote, boxes_of, http, library_boxes, raw, refusal


def hashes_of(server):
    trackers = http.get(f"{server.url}/trackers").json()["trackers"]
    return {one["name"]: one["weights_sha256"] for one in trackers if one["weights_sha256"]}


def test_without_weights_none_are_in_use(server):
    assert hashes_of(server) == {}
    assert Remote.create(server, tracker="fused").state()["weights_sha256"] is None


def test_weights_are_used_reported_and_needed_to_import(server, start_server, tmp_path):
    weights = write_tiny_network(tmp_path)
    learned = start_server(weights=weights)
    sha256 = followspot.create("fused", weights=weights).weights_sha256
    assert sha256 and hashes_of(learned) == {"fused": sha256}
    remote = Remote.create(learned, tracker="fused")
    replies = remote.post_frames(map(raw, FRAMES[:8]))
    assert boxes_of(replies) == library_boxes(FRAMES[:8], tracker="fused", weights=weights)
    state = remote.state()
    assert state["weights_sha256"] == state["targets"][0]["weights_sha256"] == sha256
    export = http.get(f"{remote.url}/export").content
    assert http.post(f"{learned.url}/sessions/import", content=export).status_code == 201
    refused = http.post(f"{server.url}/sessions/import", content=export)
    assert refusal(refused) == (422, "weights_mismatch")
