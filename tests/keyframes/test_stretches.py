import pytest

from followspot import Box
from followspot.keyframes import Keyframe, Leg, Stretch, legs_to_run, stretches

A, B, C, D = (Keyframe(frame, Box(frame, 0, 10, 10)) for frame in (50, 150, 200, 250))


def test_a_new_keyframe_changes_one_stretch_and_costs_the_two_passes_from_it():
    assert set(stretches([D, C, A, B])) - set(stretches([A, B, D])) == {
        Stretch(B, C),
        Stretch(C, D),
    }
    done = legs_to_run([A, B, D])
    assert len(done) == 6
    assert legs_to_run([A, B, C, D], done) == [Leg(C, 150, True), Leg(C, 250, False)]


def test_removing_one_lengthens_its_neighbours_passes():
    assert legs_to_run([A, C], legs_to_run([A, B, C])) == [Leg(A, 200, False), Leg(C, 50, True)]


def test_no_pass_starts_from_absence_or_runs_between_neighbours():
    first, second, gone = Keyframe(0, A.box), Keyframe(1, A.box), Keyframe(9, None)
    assert legs_to_run([first, second, gone]) == [Leg(second, 9, False)]


def test_each_frame_belongs_to_one_stretch():
    found = stretches([A, B])
    assert {sum(stretch.holds(frame) for stretch in found) for frame in range(300)} == {1}


@pytest.mark.parametrize(("frame", "cause"), [(50, "two keyframes on frame 50"), (-1, "from 0")])
def test_impossible_keyframes_are_refused(frame, cause):
    with pytest.raises(ValueError, match=cause):
        stretches([A, Keyframe(frame, None)])
