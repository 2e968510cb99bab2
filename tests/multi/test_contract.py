"""Bad input, snapshots, and sequences of calls that nobody planned."""

import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import followspot
from followspot import Frame, MultiTracker, SettingsError, SnapshotError, WeightsError, snapshot
from tests.fused.tiny_network import write_tiny_network
from tests.multi.stage import SIZE_WH, Actor, detect, film, run

PAIR = [Actor((40, 80, 36, 48), (3, 0), looks=2), Actor((160, 90, 40, 40), (-2, 0), looks=5)]
FRAMES = film(PAIR, 40)
ROW = (40, 80, 36, 48, 0.9)


def started(**settings):
    tracks = MultiTracker(**settings)
    run(tracks, FRAMES[:6], PAIR)
    return tracks


BAD_CALLS = {
    "rows of x": lambda tracks: tracks.update(FRAMES[6], ROW),
    "rows of x, y": lambda tracks: tracks.update(FRAMES[6], [ROW, ROW[:3]]),
    "rows of": lambda tracks: tracks.update(FRAMES[6], "none"),
    "detection 1 .* finite": lambda tracks: tracks.update(FRAMES[6], [ROW, (np.nan, *ROW[1:])]),
    "negative": lambda tracks: tracks.update(FRAMES[6], [(40, 80, -3, 48)]),
    "confidence from 0 to 1": lambda tracks: tracks.update(FRAMES[6], [(*ROW[:4], 90)]),
    "normalised": lambda tracks: tracks.update(FRAMES[6], [(0.1, 0.2, 0.3, 0.4, 0.9)]),
    "limited to 1024": lambda tracks: tracks.update(FRAMES[6], [ROW] * 1025),
    "each of the 1": lambda tracks: tracks.update(FRAMES[6], [ROW], labels="a"),
    "200 characters": lambda tracks: tracks.update(FRAMES[6], [ROW], labels=["a" * 201]),
    "numpy array": lambda tracks: tracks.update(None, [ROW]),
    "from 0 to 5": lambda tracks: tracks.match(FRAMES[0], [ROW], frames_ago=6),
    "not str": lambda tracks: tracks.match(
        None, [(300, 9, 30, 30)], frames_ago=2, since=[None, ""]
    ),
    "outside": lambda tracks: tracks.mark(FRAMES[5], (900, 0, 30, 30)),
    "no track 7": lambda tracks: tracks.mark(FRAMES[5], ROW[:4], corrects=7),
    "no track 2": lambda tracks: tracks.remove(2),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_says_why_and_changes_nothing(message):
    tracks = started()
    before = tracks.snapshot()
    with pytest.raises(ValueError, match=message):
        BAD_CALLS[message](tracks)
    assert tracks.snapshot() == before


@pytest.mark.parametrize("arguments", [{"name": "sort"}, {"match_iou": 2}, {"max_trackz": 3}])
def test_bad_settings_are_refused_at_once(arguments):
    with pytest.raises(SettingsError):
        MultiTracker(**arguments)


def test_detections_need_a_frame_first_and_untrackable_ones_are_left_out():
    tracks = MultiTracker()
    with pytest.raises(ValueError, match="no frame yet"):
        tracks.match(FRAMES[0], [ROW])
    assert tracks.update(FRAMES[0], np.zeros((0, 5))) == tracks.update(FRAMES[0], []) == {}
    rows = [(5, 5, 1, 1), (900, 0, 30, 30), (0, 0, 0, 0), ROW[:4]]
    assert tracks.match(FRAMES[0], rows) == [None, None, None, 0]


def test_importing_the_library_compiles_nothing():
    code = "import sys, followspot; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_fork_takes_changes_that_its_origin_does_not():
    tracks = started()
    before, fork = tracks.snapshot(), tracks.fork()
    fork.match(FRAMES[5], [(300, 9, 30, 30)])
    assert list(fork.results) == [0, 1, 2] and tracks.snapshot() == before


def _random_call(tracks, random, number):
    """Takes frame `number`, and perhaps boxes anywhere, of any size, for any recent frame."""
    stamp_s = number / 30 + (number > 20) * 100
    tracks.update(Frame(FRAMES[number], stamp_s))
    age = int(random.integers(min(number, 6) + 1))
    then, *since = FRAMES[number - age : number + 1]
    late = {"frames_ago": age, "since": since[: random.integers(7)]}
    wild = np.c_[random.uniform(-40, SIZE_WH, (2, 2)), np.exp(random.uniform(1, 6.5, (2, 2)))]
    if (action := random.random()) < 0.3:
        rows = [*detect(PAIR, number - age), *np.c_[wild, random.random(2)]]
        labels = random.choice(["a", "=é"], len(rows), p=(0.9, 0.1))
        tracks.match(then if random.random() < 0.8 else None, rows, labels, **late)
    elif action < 0.4:
        with suppress(followspot.BoxError):
            tracks.mark(then, wild[0], corrects=next(iter(tracks.results), None), **late)
    elif action < 0.5:
        tracks.mark(then, PAIR[0].box(number - age), **late)
    return tracks.results, tracks.labels


@pytest.mark.parametrize("seed", range(4))
def test_a_snapshot_continues_identically_from_any_point_of_any_run(seed):
    steady, restored = MultiTracker(full_trackers=2), MultiTracker(full_trackers=2)
    originals = [frame.copy() for frame in FRAMES]
    for number in range(len(FRAMES)):
        restored = followspot.restore(restored.snapshot())
        answers = [
            _random_call(tracks, np.random.default_rng((seed, number)), number)
            for tracks in (steady, restored)
        ]
        assert answers[0] == answers[1]
        for result in steady.results.values():
            assert np.isfinite((*result.box, *result.velocity_xy)).all() and 0 <= result.score <= 1
            assert min(result.box.w, result.box.h) > 0
    assert np.array_equal(FRAMES, originals)


def test_a_snapshot_needs_the_weights_that_it_was_made_with(tmp_path):
    tracks = started(weights=write_tiny_network(tmp_path))
    with pytest.raises(WeightsError):
        followspot.restore(tracks.snapshot())
    assert followspot.restore(tracks.snapshot(), weights=tmp_path).results == tracks.results


def test_a_tampered_snapshot_is_refused_or_runs():
    identity, arrays = snapshot.unpack(started().snapshot())
    refused = 0
    for key in [key for key in arrays if ".tracks.1." not in key]:
        for value in (0, -1, 1, 1e9, np.nan):
            with np.errstate(all="ignore"):
                changed = np.full(arrays[key].shape, value).astype(arrays[key].dtype)
            try:
                tracks = followspot.restore(snapshot.pack(identity, arrays | {key: changed}))
            except SnapshotError:
                refused += 1
                continue
            tracks.update(FRAMES[6], detect(PAIR, 6))
            for result in tracks.update(FRAMES[7]).values():
                assert np.isfinite((*result.box, *result.velocity_xy, result.score)).all(), key
    assert refused > 40


@pytest.mark.parametrize(
    "change",
    [
        {"state_version": 2},
        {"settings": {}},
        {"settings": {"tracker": "multi", "params": {}, "own": {}}},
        {"settings": {"tracker": "fused", "params": {"weights": "/"}, "own": {}}},
        {"settings": {"tracker": "fused", "params": [], "own": 3}},
    ],
)
def test_a_snapshot_with_a_strange_identity_is_refused(change):
    identity, arrays = snapshot.unpack(started().snapshot())
    with pytest.raises(SnapshotError):
        followspot.restore(snapshot.pack(identity.model_copy(update=change), arrays))
