"""Any sequence of frames and commands, against a model of what a session promises."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import followspot
from followspot import BoxError
from followspot_protocol import ProtocolError
from followspot_service.sessions import archive
from tests.service.offline import change, finish, new_session, saved, surroundings, take
from tests.service.wire import BOX, FRAMES, TRACKER, boxes_of, raw

HISTORY_BYTES = 4 * len(raw(FRAMES[0]))
boxes = st.sampled_from([[200, 30, 40, 40], [-10, 100, 50, 30], [900, 900, 9, 9], [1, 1, 0, 0]])
frames = st.none() | st.integers(0, 12)
others = st.integers(1, 3)


class Sequences(RuleBasedStateMachine):
    """Target 0 is never touched, so it must equal a tracker that sees only the good frames."""

    def __init__(self):
        super().__init__()
        self.around = surroundings(max_targets=3)
        self.session = new_session(self.around, HISTORY_BYTES)
        self.twin, self.good_frames = followspot.create(TRACKER), 0
        self.replies, self.ids, self.next_id = [], [0], 1

    @rule()
    def good_frame(self):
        frame = FRAMES[self.good_frames % len(FRAMES)]
        result = self.twin.update(frame) if self.good_frames else self.twin.init(frame, BOX)
        self.good_frames += 1
        reply = self._send(raw(frame))
        assert boxes_of([reply]) == [list(result.box)]
        faulty = [fault["target"] for fault in reply.get("faults", [])]
        assert sorted({*faulty, *(target["id"] for target in reply["targets"])}) == self.ids

    @rule(message=st.binary(max_size=8))
    def bad_frame(self, message):
        assert self._send(message)["code"] == "bad_frame"

    @precondition(lambda self: self.replies)
    @rule(data=st.data())
    def resend(self, data):
        reply = data.draw(st.sampled_from(self.replies))
        assert take(self.session, raw(FRAMES[-1], frame=reply["frame"])) == reply

    @rule(box=boxes, frame=frames)
    def add(self, box, frame):
        if self._change(type="add", box=box, frame=frame):
            self.ids.append(self.next_id)
            self.next_id += 1

    @rule(which=others, box=boxes, frame=frames)
    def correct(self, which, box, frame):
        assert (
            not self._change(type="correct", target=which, box=box, frame=frame)
            or which in self.ids
        )

    @rule(which=others)
    def remove(self, which):
        assert self._change(type="remove", target=which) == (which in self.ids)
        self.ids = [one for one in self.ids if one != which]

    @rule()
    def move_to_another_replica(self):
        self.session = finish(archive.load(saved(self.session), self.around))
        self.session.history.limit(HISTORY_BYTES)

    @invariant()
    def the_state_is_the_models(self):
        state = self.session.state("id", "url", connected=False)
        assert [target.id for target in state.targets] == self.ids and len(self.ids) <= 3
        assert state.next_frame == len(self.replies)
        assert self.session.history.size_bytes <= HISTORY_BYTES

    def _send(self, message):
        reply = take(self.session, message)
        assert reply["frame"] == len(self.replies)
        self.replies.append(reply)
        return reply

    def _change(self, **command):
        before = saved(self.session)
        try:
            changed = change(self.session, **command)
        except (ProtocolError, BoxError):
            changed = None
        assert saved(self.session) == before
        self.session = changed or self.session
        return changed is not None


TestSequences = Sequences.TestCase
TestSequences.settings = settings(
    derandomize=True, deadline=None, max_examples=20, stateful_step_count=25, database=None
)
