"""Detections over the wire, and sessions whose targets know of each other."""

import json
from base64 import b64encode

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import followspot
from followspot import Box, MultiTracker, SnapshotError
from followspot_protocol import ProtocolError, parse_command
from followspot_service.sessions import archive
from followspot_service.sessions.changes import apply_change
from tests.multi.stage import SIZE_WH, Actor, detect, film
from tests.service.offline import export, finish, new_session, saved, surroundings, take
from tests.service.processes import worker_of
from tests.service.units import decode_units, encode_units, framed
from tests.service.wire import TRACKER, Remote, encode, http, raw, refusal

WALKER = Actor((40, 80, 36, 48), (3, 0), looks=2)
LEAVER = Actor((320, 160, 40, 40), (4, 0), looks=5)
PAIR = [WALKER, LEAVER]
FRAMES = film(PAIR, 30)
MESSAGES = [raw(frame, frame=number) for number, frame in enumerate(FRAMES)]
JOINT = {"box": None, "joint": True}


def found_on(number, actors=PAIR, **fields):
    rows = detect(actors, number)
    detections = [{"box": row[:4], "confidence": row[4], "label": "toy"} for row in rows]
    return {"type": "detections", "frame": number, "detections": detections} | fields


def script(messages, late):
    """Every frame, and detections for each fifth."""
    for number, message in enumerate(messages):
        yield message
        if number >= late and (number - late) % 5 == 0:
            yield found_on(number - late, request_id=f"after-{number}")


def library_answers(frames, late):
    tracks, answers = MultiTracker(TRACKER), []
    for number, frame in enumerate(frames):
        answers.append(tracks.update(frame))
        if number >= late and (number - late) % 5 == 0:
            then, *since = frames[number - late : number + 1]
            tracks.match(then, detect(PAIR, number - late), frames_ago=late, since=since)
            answers.append(tracks.results)
    return [{key: list(result.box) for key, result in one.items()} for one in answers]


def answers_in(replies):
    return [{one["id"]: one["box"] for one in reply["targets"]} for reply in replies]


def is_on(target, actor, number):
    return Box(*target["box"]).iou(actor.box(number)) > 0.6


class Offline:
    def __init__(self, **fields):
        self.session = new_session(**fields)

    def ask(self, message):
        if isinstance(message, bytes):
            return take(self.session, message)
        self.session, reply = finish(apply_change(self.session, parse_command(json.dumps(message))))
        return json.loads(reply)

    def ask_each(self, messages):
        return [self.ask(message) for message in messages]

    def move(self):
        """To another replica, which has none of the past frames."""
        self.session = finish(archive.load(saved(self.session), self.session.around))
        self.session.history.limit(2**27)


@pytest.mark.parametrize("late", [0, 4])
@pytest.mark.parametrize("start", [JOINT, {"box": None, "targets": []}], ids=["joint", "empty"])
def test_the_socket_gives_the_librarys_boxes_and_tells_what_began_and_ended(server, start, late):
    remote = Remote.create(server, **start)
    with remote.watch() as watcher, remote.stream() as socket:
        assert watcher.receive()["targets"] == []
        replies = socket.ask_each(script(MESSAGES, late))
        assert [watcher.receive() for _ in replies] == replies
    assert answers_in(replies) == library_answers(FRAMES, late)
    matches = [reply for reply in replies if reply["type"] == "matches"]
    assert (matches[0]["ids"], matches[0]["begun"], matches[0]["frame"]) == ([0, 1], [0, 1], 0)
    assert (matches[-1]["ids"], matches[-1]["begun"], matches[-1]["caught_up"]) == ([0], [], True)
    assert [reply["ended"] for reply in replies if reply.get("ended")] == [[1]]
    state = remote.state()
    assert state["joint"] and [(one["id"], one["label"]) for one in state["targets"]] == [
        (0, "toy")
    ]


def test_the_rest_twin(server):
    remote = Remote.create(server, **JOINT, joint_params={"start_confidence": 0.2})
    url, (width, height) = f"{remote.url}/detections", SIZE_WH
    assert refusal(http.post(url, json={"detections": []})) == (409, "frame_unavailable")
    remote.post_frame(encode(FRAMES[0]))
    corners = WALKER.box(0).rescaled(1 / width, 1 / height).xyxy
    body = {"detections": [{"box": corners, "confidence": 0.3}], "box_format": "xyxy_normalized"}
    assert http.post(url, json=body).json()["targets"][0]["box"] == pytest.approx(WALKER.box(0))
    assert len(http.get(f"{remote.url}/targets/0/insight").json()["templates"]) == 2
    for bad, expected in (
        ({"detections": body["detections"]}, (422, "bad_box")),
        ({"detections": [{"box": [1, 2, 3]}]}, (422, "bad_box")),
        ({"detections": [{"box": [9, 9, 30, 30], "confidence": 90}]}, (422, "bad_request")),
        ({"detections": [{"box": [9, 9, 30, 30]}] * 1025}, (422, "bad_request")),
        ({"detections": [], "frame": 1}, (409, "frame_unavailable")),
        ({"detections": [], "image": "AAAA"}, (422, "bad_frame")),
    ):
        assert refusal(http.post(url, json=bad)) == expected
    assert [http.post(url, json={"detections": []}).json()["ended"] for _ in range(2)] == [[], []]
    ended = []
    for frame in FRAMES[1:3]:
        remote.post_frame(encode(frame))
        ended += http.post(url, json={"detections": []}).json()["ended"]
    assert ended == [0]


def test_settings_that_cannot_be_joint_are_refused(server):
    for fields in (
        {"joint_params": {"weights": "/"}},
        {"joint": True, "targets": [{"box": [9, 9, 30, 30], "tracker": "wdd"}]},
    ):
        response = http.post(f"{server.url}/sessions", json={"targets": []} | fields)
        assert refusal(response) == (422, "bad_settings")


def test_a_video_gives_the_librarys_boxes():
    units = encode_units(FRAMES)
    for late in (0, 4, 7):
        replies = Offline(**JOINT).ask_each(script(framed(units), late))
        assert answers_in(replies) == library_answers(decode_units(units), late)


def test_a_dead_worker_and_a_move_between_replicas_change_nothing(valkey, start_server):
    options = {"store": valkey.url, "checkpoint_interval_s": 600, "lease_s": 60}
    one, two = start_server(**options), start_server(**options)
    remote, messages = Remote.create(one, **JOINT), list(script(MESSAGES, late=0))
    with remote.stream() as socket:
        replies = socket.ask_each(messages[:11])
        worker_of(one, remote).kill()
        assert socket.close_code() == 1012
    with remote.through(two).stream() as socket:
        again = socket.ask_each(messages[7:])
    assert again[0] == replies[7] and again[0]["type"] == "matches"
    assert answers_in(replies[:7] + again) == library_answers(FRAMES, late=0)


def test_an_export_goes_on_and_a_late_detection_needs_no_held_frame():
    here = Offline(**JOINT)
    here.ask_each(script(MESSAGES[:9], late=0))
    there = Offline(**JOINT)
    there.session = finish(archive.load_export(memoryview(export(here.session)), surroundings()))
    assert answers_in(there.ask_each(MESSAGES[9:13])) == answers_in(here.ask_each(MESSAGES[9:13]))
    for image in (None, b64encode(encode(FRAMES[8])).decode()):
        reply = there.ask(found_on(8, image=image))
        assert (reply["ids"], reply["caught_up"]) == ([0, 1], False)
        assert is_on(reply["targets"][0], WALKER, 12)


@pytest.mark.parametrize("moved", [False, True])
def test_first_detections_join_the_targets_that_were_marked(moved):
    session = Offline(box=WALKER.box(0), label="mine")
    session.ask_each(MESSAGES[:10])
    if moved:
        session.move()
    reply = session.ask(found_on(5))
    assert (reply["ids"], reply["begun"]) == ([0, 1], [1])
    assert [target["label"] for target in reply["targets"]] == ["mine", "toy"]
    for message in MESSAGES[10:]:
        session.ask(message)
        (walker, *_) = (reply := session.ask({"type": "detections", "detections": []}))["targets"]
    assert len(reply["targets"]) == 1 and is_on(walker, WALKER, 29)


def test_marked_targets_are_joint_on_request_and_take_every_command():
    session = Offline(box=WALKER.box(0), joint=True, tracker="fused")
    tracks = MultiTracker()
    tracks.mark(FRAMES[0], WALKER.box(0))
    expected = [tracks.results, *map(tracks.update, FRAMES[1:6])]
    replies = session.ask_each(MESSAGES[:6])
    assert answers_in(replies) == [{0: list(results[0].box)} for results in expected]
    assert session.ask(found_on(5))["ids"] == [0, 1]
    ack = session.ask({"type": "add", "box": LEAVER.box(4), "frame": 4})
    assert (ack["target"]["id"], ack["ended"]) == (2, [1]) and is_on(ack["target"], LEAVER, 5)
    assert session.ask({"type": "correct", "box": WALKER.box(6)})["target"]["status"] == "pending"
    session.ask({"type": "remove", "target": 2})
    assert answers_in([session.ask(MESSAGES[6])]) == [{0: list(WALKER.box(6))}]


def test_detections_may_name_a_frame_that_live_mode_skipped_but_none_too_far_back():
    session = Offline(**JOINT)
    for number, message in enumerate(MESSAGES[:8]):
        take(session.session, message, stale=number % 2 == 1)
    assert is_on(session.ask(found_on(3))["targets"][0], WALKER, 6)
    session.ask_each([raw(FRAMES[0])] * 64)
    with pytest.raises(ProtocolError, match="too far back"):
        session.ask(found_on(6))


def test_the_limit_on_targets_holds_and_the_memory_estimate_covers_the_snapshot():
    session = Offline(**JOINT, around=surroundings(max_targets=12), tracker="fused")
    session.ask(MESSAGES[0])
    crowd = [{"box": [20 * n, 30, 18, 40], "label": "é" * 200} for n in range(15)]
    assert session.ask({"type": "detections", "detections": crowd})["ids"][11:13] == [11, None]
    joint = session.session.joint
    full_trackers = 4 * joint.recipe.snapshot_bytes(None)
    assert len(joint.snapshot()) < joint.snapshot_bytes - full_trackers


def test_a_snapshot_of_the_wrong_kind_is_refused():
    lone, joint = Offline(), Offline(**JOINT)
    for session in (lone, joint):
        session.ask_each(script(MESSAGES[:1], late=0) if session is joint else MESSAGES[:1])
    lone_saved, joint_saved = saved(lone.session), saved(joint.session)
    for stored, name, part in (
        (lone_saved, "0", joint_saved.parts["joint"]),
        (joint_saved, "joint", lone_saved.parts["0"]),
        (joint_saved, "joint", memoryview(MultiTracker(TRACKER).snapshot())),
    ):
        with pytest.raises(SnapshotError):
            finish(archive.load(stored._replace(parts=stored.parts | {name: part}), surroundings()))


frames = st.none() | st.integers(0, 12)
boxes = st.sampled_from([WALKER.box(3), LEAVER.box(3), [200, 9, 40, 40], [900, 900, 9, 9]])


class Sequences(RuleBasedStateMachine):
    """A client that goes only by the replies always knows which targets there are."""

    def __init__(self):
        super().__init__()
        around = surroundings(max_targets=4)
        self.offline = Offline(box=None, targets=[], around=around, history_bytes=2**20)
        self.ids, self.ever = set(), set()

    @rule(count=st.integers(1, 4), good=st.booleans())
    def send_frames(self, count, good):
        for _ in range(count):
            number = self.offline.session.next_frame
            self._ask(raw(FRAMES[number % len(FRAMES)]) if good or number % 2 else b"")

    @rule(frame=frames, found=st.lists(st.tuples(boxes, st.sampled_from([0.3, 1])), max_size=3))
    def detect(self, frame, found):
        detections = [{"box": box, "confidence": confidence} for box, confidence in found]
        self._ask({"type": "detections", "frame": frame, "detections": detections})

    @rule(box=boxes, frame=frames, key=st.none() | st.integers(0, 4))
    def place(self, box, frame, key):
        which = {"type": "add"} if key is None else {"type": "correct", "target": key}
        self._ask(which | {"box": box, "frame": frame})

    @rule(key=st.integers(0, 4))
    def remove(self, key):
        if self._ask({"type": "remove", "target": key}):
            self.ids.remove(key)

    @rule()
    def move(self):
        self.offline.move()

    @invariant()
    def the_replies_told_everything(self):
        assert set(self.offline.session.targets) == self.ids and len(self.ids) <= 4

    def _ask(self, message):
        before = None if isinstance(message, bytes) else export(self.offline.session)
        try:
            reply = self.offline.ask(message)
        except (ProtocolError, followspot.BoxError):
            assert export(self.offline.session) == before
            return None
        assert reply.get("code") != "internal"
        begun = {reply["target"]["id"]} if reply.get("command") == "add" else reply.get("begun", ())
        assert self.ever.isdisjoint(begun)
        self.ever.update(begun)
        self.ids = self.ids.union(begun).difference(reply.get("ended", ()))
        assert {key for key in reply.get("ids", ()) if key is not None} <= self.ever
        return reply


Sequences.TestCase.settings = settings(
    max_examples=25, stateful_step_count=25, deadline=None, derandomize=True, database=None
)
TestSequences = Sequences.TestCase
