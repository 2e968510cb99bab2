import pytest

from followspot import Box
from followspot.fused.propose.trail import Trail

BOX = Box(100, 100, 40, 20)
ELSEWHERE = BOX.moved(90, 0)


def after(*looks):
    """Each look is the box seen, its strength and the tracker's score for `BOX`."""
    trail = Trail()
    for seen, strength, score in looks:
        trail.extend(seen, seen, strength, False, BOX, score)
    return trail


def test_a_new_trail_leads_to_the_expected_box():
    assert Trail().leads_to(BOX) == pytest.approx(BOX)


def test_beside_the_decided_box_it_keeps_its_offset_as_that_moves_and_grows():
    trail = after((BOX.moved(4, 0), 0, 1))
    assert trail.leads_to(Box(10, 10, 80, 40)) == pytest.approx(Box(18, 10, 80, 40))


def test_apart_it_stays_where_it_is_for_as_long_as_the_tracker_is_unsure():
    trail = after(*[(ELSEWHERE, 0, 0.5)] * 50)
    assert trail.leads_to(BOX.moved(0, 30)) == pytest.approx(ELSEWHERE)
    assert trail.unbroken


@pytest.mark.parametrize(("strength", "looks"), [(0, 12), (-20, 1)])
def test_it_gives_way_to_a_sure_tracker_and_at_once_if_it_has_nothing(strength, looks):
    assert after(*[(ELSEWHERE, strength, 1)] * (looks - 1), (ELSEWHERE, strength, 0)).apart
    assert not after(*[(ELSEWHERE, strength, 1)] * looks).apart


def test_once_cold_it_is_broken_until_it_meets_a_sure_box():
    lost = (ELSEWHERE, -20, 0), (ELSEWHERE, 0, 0)
    assert not after(*lost, (BOX, 0, 0.5)).unbroken
    assert after(*lost, (BOX, 0, 1)).unbroken


def test_a_rival_must_be_clearly_stronger_unless_the_trail_was_often_overruled():
    assert [Trail().choose([0, rival]) for rival in (1, 3)] == [0, 1]
    assert after(*[(ELSEWHERE, 0, 1)] * 9).choose([0, 0.1]) == 1
