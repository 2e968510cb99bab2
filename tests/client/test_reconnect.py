import numpy as np
import pytest

from followspot_client import ConnectionFailedError, SessionGoneError, connect
from tests.client.media import BOX, library_boxes
from tests.client.relay import Relay
from tests.scenes import moving_target

FRAMES, _ = moving_target(40)


def assert_undisturbed(results):
    assert [result.frame for result in results] == list(range(len(FRAMES)))
    np.testing.assert_allclose([r.box for r in results], library_boxes(FRAMES), atol=1e-2)


@pytest.mark.parametrize("how", ["cut", "freeze"])
def test_a_broken_network_costs_no_frame(server, how):
    results = []
    with Relay(server.port) as relay, connect(relay.url, BOX, reply_timeout_s=0.4) as session:
        for result in session.track(FRAMES):
            results.append(result)
            if result.frame in (3, 20):
                relay.disturb(how)
    assert session.reconnects >= 2
    assert_undisturbed(results)


def test_a_restarted_server_takes_the_stream_up_from_the_store(start_server, valkey):
    server, results = start_server(store=valkey.url), []
    with connect(server.url, BOX) as session:
        for result in session.track(FRAMES):
            results.append(result)
            if result.frame == 10:
                server.stop()
                start_server(store=valkey.url, port=server.port)
    assert session.reconnects >= 1
    assert_undisturbed(results)


def test_a_live_stream_skips_what_it_lost_and_goes_on(server):
    with (
        Relay(server.port) as relay,
        connect(relay.url, BOX, mode="live", reply_timeout_s=1) as session,
    ):
        session.update(FRAMES[0])
        relay.disturb("freeze")
        assert session.update(FRAMES[1]).skipped
        last = next(result for result in map(session.update, FRAMES[2:]) if not result.skipped)
    assert last.status == "tracking"


def test_a_server_that_stays_away_or_forgets_is_an_error(start_server):
    server = start_server()
    with (
        connect(server.url, BOX, reconnect_timeout_s=0.3) as impatient,
        connect(server.url, BOX) as patient,
    ):
        impatient.update(FRAMES[0])
        patient.update(FRAMES[0])
        server.stop()
        with pytest.raises(ConnectionFailedError, match="did not come back"):
            impatient.update(FRAMES[1])
        start_server(port=server.port)
        with pytest.raises(SessionGoneError):
            patient.update(FRAMES[1])
