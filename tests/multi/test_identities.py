import numpy as np
import pytest

from followspot import Box, Frame, MultiTracker
from tests.multi.stage import BACKDROP, SIZE_WH, Actor, detect, film, ids_on, run
from tests.scenes import backdrop, paste

WALKER = Actor((40, 80, 36, 48), (3, 0), looks=2)
OTHER = Actor((300, 160, 40, 40), (-2, 0), looks=5)
PAIR = [WALKER, OTHER]
FRAMES = film(PAIR, 45)


def test_tracks_follow_the_pixels_between_detections():
    turning = [
        WALKER.box(min(number, 12)).moved(0, 4 * max(number - 12, 0)) for number in range(20)
    ]
    tracks = MultiTracker()
    for number, box in enumerate(turning):
        results = tracks.update(paste(BACKDROP, box), None if number % 10 else [(*box, 0.9)])
        assert list(results) == [0] and results[0].box.iou(box) > 0.7


def test_a_match_keeps_the_id_and_the_velocity():
    history = run(MultiTracker(), FRAMES, PAIR)
    for number, results in enumerate(history[10:], 10):
        assert ids_on(results, PAIR, number) == [[0], [1]]
        assert results[0].velocity_xy == pytest.approx((90, 0), abs=25)


@pytest.mark.parametrize("every", [1, 5])
@pytest.mark.parametrize("looks", [2, 7], ids=["twins", "strangers"])
def test_two_that_cross_keep_their_ids_and_never_hold_one_object(every, looks):
    actors = [WALKER, Actor((220, 84, 36, 48), (-3, 0), looks)]
    history = run(MultiTracker(), film(actors, 60), actors, every)
    assert ids_on(history[-1], actors, 59) == [[0], [1]]
    for number, results in enumerate(history):
        if actors[0].box(number).iou(actors[1].box(number)) < 0.3:
            assert all(len(ids) <= 1 for ids in ids_on(results, actors, number))


def test_one_that_is_hidden_behind_another_learns_nothing():
    actors = [WALKER, Actor((110, 72, 56, 64), (0, 0), looks=7)]
    frames, tracks, templates = film(actors, 60), MultiTracker(), {}
    for number, frame in enumerate(frames):
        results = tracks.update(frame, None if number % 5 else detect(actors, number))
        if actors[0].box(number).share_within(actors[1].box(number)) == 1:
            assert results[0].status == "occluded"
            templates[number] = tracks.inspect(0).templates
    assert len(templates) > 4
    assert all(np.array_equal(one, templates[min(templates)]) for one in templates.values())
    assert ids_on(results, actors, 59) == [[0], [1]]


@pytest.mark.parametrize("every", [1, 5])
@pytest.mark.parametrize(("looks", "expected"), [(WALKER.looks, 0), (9, 1)])
def test_one_that_comes_out_from_behind_a_wall_gets_its_id_back_and_a_stranger_does_not(
    every, looks, expected
):
    frames = film([WALKER], 45) + film([WALKER._replace(looks=looks)], 90)[45:]
    tracks, wall = MultiTracker(), Box(120, 0, 130, 240)
    for number, frame in enumerate(frames):
        frame[:, 120:250] = 200
        rows = detect([WALKER], number) if WALKER.box(number).share_within(wall) < 0.3 else []
        results = tracks.update(frame, None if number % every else rows)
        assert number != 45 or results[0].status != "tracking"
    assert ids_on(results, [WALKER], 89) == [[expected]]


@pytest.mark.parametrize(("confidence", "ever_shown"), [(0.4, False), (0.95, True)])
def test_a_false_detection_does_not_last(confidence, ever_shown):
    tracks, counts = MultiTracker(), []
    for number, frame in enumerate(FRAMES[:20]):
        rows = detect(PAIR, number) + [(200, 10, 30, 50, confidence)] * (number == 5)
        results = tracks.update(frame, None if number % 5 else rows)
        counts.append(sum(result.status != "lost" for result in results.values()))
    assert counts == [2] * 5 + [2 + ever_shown] * 5 + [2] * 10
    assert list(results) == [0, 1]


def test_a_false_detection_within_a_large_object_does_not_last_either():
    bus, tracks = Box(20, 20, 300, 200), MultiTracker()
    frame = paste(BACKDROP, bus)
    tracks.update(frame, [bus, (100, 80, 30, 60)], labels=["bus", "person"])
    for number in range(1, 16):
        results = tracks.update(frame, None if number % 5 else [bus], labels=["bus"])
    assert list(results) == [0]


def test_a_weak_detection_is_believed_the_second_time():
    tracks = MultiTracker()
    for number, expected in enumerate([[None], [0], [0]]):
        tracks.update(FRAMES[number])
        assert tracks.match(FRAMES[number], [(*WALKER.box(number), 0.3)]) == expected


def test_a_track_survives_a_miss_and_ends_when_the_detector_keeps_denying_it():
    tracks, statuses = MultiTracker(), []
    for number, frame in enumerate(FRAMES):
        rows = detect(PAIR if number in (0, 5, 15) else [WALKER], number)
        results = tracks.update(frame, None if number % 5 else rows)
        statuses.append(results[1].status if 1 in results else "ended")
    assert statuses[:25] == ["tracking"] * 25
    assert (statuses[25], statuses[35], statuses[-1]) == ("lost", "lost", "ended")


def test_one_that_leaves_ends_without_the_detector_and_its_id_is_not_used_again():
    leaver = Actor((330, 80, 36, 48), (4, 0), looks=2)
    tracks = MultiTracker()
    assert run(tracks, film([leaver], 30), [leaver], every=100)[-1] == {}
    assert list(tracks.update(FRAMES[0], detect([WALKER], 0))) == [1]


def test_a_detection_matches_only_its_own_class():
    tracks, row = MultiTracker(), (*WALKER.box(0), 0.9)
    tracks.update(FRAMES[0], [row], labels=["rider"])
    assert tracks.match(FRAMES[0], [row, row], labels=[7, "rider"]) == [1, 0]
    assert tracks.labels == {0: "rider", 1: "7"}


def test_a_repeated_detection_starts_one_track_and_a_part_starts_its_own():
    body, face = Box(100, 40, 60, 150), Box(115, 45, 28, 28)
    frame, tracks = paste(BACKDROP, body), MultiTracker()
    tracks.update(frame)
    assert tracks.match(frame, [(*body.moved(2, 1), 0.7), (*body, 0.9), (*face, 0.8)]) == [
        None,
        0,
        1,
    ]
    assert [result.status for result in tracks.update(frame).values()] == ["tracking"] * 2


def test_looks_decide_where_place_cannot():
    upper, lower = Box(100, 60, 40, 40), Box(100, 104, 40, 40)
    left, right = Box(78, 82, 40, 40), Box(122, 82, 40, 40)
    for first, second in ((left, right), (right, left)):
        tracks = MultiTracker()
        tracks.update(paste(paste(BACKDROP, upper, 2), lower, 5), [upper, lower])
        for _ in range(4):
            tracks.update(BACKDROP)
        frame = paste(paste(BACKDROP, first, 2), second, 5)
        tracks.update(frame)
        assert tracks.match(frame, [first, second]) == [0, 1]


def test_a_jerking_camera_carries_even_a_hidden_track():
    world, box = backdrop((600, 400)), Box(250, 170, 30, 30)
    tracks = MultiTracker()
    for number, (x, y) in enumerate([(100, 80)] * 6 + [(125, 70), (150, 95), (120, 110)]):
        picture = paste(world, box) if number < 5 else world
        seen = box.moved(-x, -y)
        results = tracks.update(picture[y : y + 240, x : x + 400], None if number else [seen])
        assert results[0].box.iou(seen) > 0.6


@pytest.mark.parametrize("held", ["every frame", "its own frame", "no frame"])
def test_late_detections_start_and_correct_tracks_in_the_present(held):
    tracks = MultiTracker()
    for number, frame in enumerate(FRAMES):
        tracks.update(frame)
        if number % 5 == 4:
            then, *since = FRAMES[number - 4 : number + 1]
            ids = tracks.match(
                None if held == "no frame" else then,
                detect(PAIR, number - 4),
                frames_ago=4,
                since=since if held == "every frame" else (),
            )
            assert ids == [0, 1]
        if number >= {"every frame": 4, "its own frame": 5, "no frame": 20}[held]:
            for actor, result in zip(PAIR, tracks.results.values(), strict=True):
                assert result.box.iou(actor.box(number)) > 0.6


def test_a_late_detection_moves_a_loose_box_and_reads_no_frames_that_it_does_not_need():
    tracks = MultiTracker()
    tracks.update(FRAMES[0], [WALKER.box(0).moved(0, 4)])
    for frame in FRAMES[1:9]:
        tracks.update(frame)
    before, since = tracks.results[0].box.iou(WALKER.box(8)), iter(FRAMES[6:9])
    tracks.match(FRAMES[5], [WALKER.box(5)], frames_ago=3, since=since)
    assert tracks.results[0].box.iou(WALKER.box(8)) > before + 0.03
    assert len(list(since)) == 3


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame[..., 1],
        lambda frame: frame.astype(np.uint16) * 16 + 9000,
        lambda frame: np.dstack((frame, frame[..., :1])),
        lambda frame: Frame(frame[::2, ::2], scale=0.5, full_size_wh=SIZE_WH),
        lambda frame: Frame(frame[60:], origin_xy=(0, 60), full_size_wh=SIZE_WH),
    ],
    ids=["grey", "16 bits", "alpha", "reduced", "window"],
)
def test_every_kind_of_frame_is_followed(convert):
    history = run(MultiTracker(), [convert(frame) for frame in FRAMES[:25]], PAIR, every=12)
    assert ids_on(history[23], PAIR, 23) == [[0], [1]]


def test_boxes_are_in_the_pixels_of_the_frame_just_given():
    tracks = MultiTracker()
    run(tracks, FRAMES[:5], PAIR)
    doubled = [actor.box(5).rescaled(2, 2) for actor in PAIR]
    results = tracks.update(FRAMES[5].repeat(2, axis=0).repeat(2, axis=1), doubled)
    assert [results[key].box.iou(box) > 0.8 for key, box in enumerate(doubled)] == [True, True]


def test_the_most_confident_get_the_last_places():
    tracks = MultiTracker(max_tracks=1)
    tracks.update(FRAMES[0])
    assert tracks.match(FRAMES[0], [(*WALKER.box(0), 0.7), (*OTHER.box(0), 0.9)]) == [None, 0]
    with pytest.raises(ValueError, match="max_tracks"):
        tracks.mark(FRAMES[0], WALKER.box(0))
