import pytest

from tests.scenes import moving_target
from tests.service.offline import change, new_session, take
from tests.service.wire import raw

FRAMES, TRUTH = moving_target(21, step_xy=(4, 0))


@pytest.mark.parametrize("frames_ago", [0, 1, 2], ids=["next", "latest", "earlier"])
def test_corrections_near_the_old_box_keep_the_velocity(frames_ago):
    session, speeds = new_session(box=TRUTH[0], tracker="walsa", params={}), []
    for number, frame in enumerate(FRAMES):
        if number and number % 5 == 0:
            marked = number - frames_ago
            session = change(session, type="correct", box=TRUTH[marked], frame=marked)
        speeds.append(take(session, raw(frame))["targets"][0]["velocity"][0])
    assert speeds[5:] == pytest.approx([120] * 16, rel=0.22)
