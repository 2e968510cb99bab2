from itertools import combinations

import cv2
import numpy as np
import pytest

import followspot
from followspot import Box, snapshot
from followspot.errors import SettingsError
from followspot.wdd import sampling
from followspot.wdd.cue import NoiseHistory
from followspot.wdd.selection import fusion_weights, gaussian_weights, pyramid_select
from tests.scenes import backdrop, moving_target, paste

FRAMES, TRUTH = moving_target(60)
NAMES = ("haar", "hog", "hsv", "rgb", "lab")


def started(**settings):
    tracker = followspot.create("wdd", **settings)
    tracker.init(FRAMES[0], TRUTH[0])
    return tracker


def test_gaussian_weights():
    assert gaussian_weights(np.array([0, 4, 8]), 4) == pytest.approx(np.exp([0, -0.5, -2]))


def test_the_noisier_feature_counts_less_and_a_lone_one_fully():
    weights = fusion_weights(np.array([0.6, 0.1]), np.array([0.2, 0.1]))
    assert weights == pytest.approx((0.25, 0.75), abs=1e-4)
    assert fusion_weights(np.zeros(2), np.zeros(2)).tolist() == [0.5, 0.5]
    assert fusion_weights(np.array([0.6]), np.array([0.2])).tolist() == [1]


@pytest.mark.parametrize(("groups", "winner"), [(1, 1), (2, 2), (3, 3), (9, 3)])
def test_the_pyramid_counts_distinct_weights_then_takes_the_least_product(groups, winner):
    weights = np.array([[0.9, 0.9, 0.5, 0.1]] * 2)
    errors = np.array([[0.4, 0.9, 0.2, 0.1], [0.4, 0.1, 0.2, 0.1]])
    assert pyramid_select(weights, errors, np.full(2, 0.5), groups) == winner


def test_the_threshold_is_the_upper_quantile_of_recent_frames():
    history = NoiseHistory()
    for energy in np.random.default_rng(0).permutation(101):
        history.add(energy)
    assert history.threshold(0.2) == 80
    for _ in range(len(history.energies)):
        history.add(0.5)
    assert history.threshold(0.2) == 0.5


def test_the_papers_samples_lie_within_its_radii():
    settings, random = started(preset="paper").settings, np.random.default_rng(0)
    _, distances = sampling.training_set(settings, random)
    positives, negatives = np.split(distances, [settings.positives])
    assert (positives.min(), positives.max()) == pytest.approx((0, 4), abs=0.1)
    assert (negatives.min(), negatives.max()) == pytest.approx((7, 15), abs=0.1)
    radii = np.linalg.norm(sampling.gaussian(500, 25, random), axis=1)
    assert 24 < radii.max() <= 25


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("features", [*NAMES, *map("+".join, combinations(NAMES, 2))])
def test_every_feature_and_pair_tracks(preset, features):
    tracker = started(preset=preset, features=features)
    results = [tracker.update(frame) for frame in FRAMES[1:12]]
    # The printed pyramid can jump for a frame. A box that never moved would score 0.44.
    overlaps = [result.box.iou(box) for result, box in zip(results, TRUTH[1:], strict=False)]
    assert np.median(overlaps) > 0.6


def test_updates_wait_for_high_noise_and_the_gap_and_spread_their_sweeps():
    tracker = started(preset="paper", negatives=100)
    cues, static = tracker.model.cues, tracker.model.cues[0].positives[0].copy()
    since, updates = 0, 0
    for frame in FRAMES[1:]:
        before, sweeps_due = cues[0].updates, sum(cue.sweeps_due for cue in cues)
        tracker.update(frame)
        since += 1
        wanted = since > 6 and any(cue.noise.latest > cue.noise.threshold(0.2) for cue in cues)
        assert cues[0].updates - before == wanted
        assert sum(cue.sweeps_due for cue in cues) == (6 if wanted else max(sweeps_due - 1, 0))
        since, updates = (0 if wanted else since), updates + wanted
    assert updates > len(cues[0].positives)
    np.testing.assert_array_equal(cues[0].positives[0], static)


def learned_arrays(tracker):
    _, arrays = snapshot.unpack(tracker.snapshot())
    parts = ("dictionary", "screen", "positives", "negatives")
    return {path: arrays[path].tobytes() for path in arrays if any(part in path for part in parts)}


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("updates", [True, False])
def test_updates_can_be_switched_off(preset, updates):
    tracker = started(preset=preset, updates=updates)
    first = learned_arrays(tracker)
    for frame in FRAMES[1:25]:
        tracker.update(frame)
    assert (learned_arrays(tracker) != first) == updates


@pytest.mark.parametrize(("preset", "learns"), [("default", False), ("paper", True)])
def test_only_the_paper_learns_with_the_target_gone(preset, learns):
    tracker = started(preset=preset, noise_alpha=1)
    first = learned_arrays(tracker)
    for _ in range(15):
        tracker.update(backdrop())
    assert (learned_arrays(tracker) != first) == learns


@pytest.mark.parametrize("recovery", [True, False])
def test_recovery_finds_a_target_that_returns_elsewhere(recovery):
    tracker, back = started(recovery=recovery), Box(250, 170, 40, 48)
    for _ in range(10):
        tracker.update(backdrop())
    results = [tracker.update(paste(backdrop(), back)) for _ in range(80)]
    assert (results[-1].status == "tracking") == recovery
    assert (results[-1].box.iou(back) > 0.7) == recovery


def test_the_box_follows_fourfold_growth_and_back():
    tracker = started()
    for factors in (np.geomspace(1, 4, 70), np.geomspace(4, 1, 70)):
        for factor in factors:
            result = tracker.update(paste(backdrop(), TRUTH[0].grown(factor)))
        assert result.box.iou(TRUTH[0].grown(factors[-1])) > 0.6


def test_colours_are_learned_afresh_when_night_falls():
    tracker = started()
    results = [tracker.update(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)) for frame in FRAMES[1:20]]
    assert all(result.status == "tracking" for result in results)
    assert not tracker.model.in_colour
    assert results[-1].box.iou(TRUTH[19]) > 0.8


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_snapshot_is_small_and_resumes_in_the_middle_of_relearning(preset):
    tracker = started(preset=preset, noise_alpha=1)
    frames = iter(FRAMES[1:])
    while not tracker.model.cues[1].sweeps_due:
        tracker.update(next(frames))
    data = tracker.snapshot()
    assert len(data) < 2_000_000
    twin = followspot.restore(data)
    for frame in list(frames)[:15]:
        assert twin.update(frame) == tracker.update(frame)


@pytest.mark.parametrize("fill", ["zeros", "ones", "signs"])
def test_any_stored_model_within_range_gives_finite_results(fill):
    identity, arrays = snapshot.unpack(started().snapshot())
    random = np.random.default_rng(0)
    for path, array in arrays.items():
        if path.startswith("model.cues") and array.dtype == np.float32:
            signed = fill == "signs" and not path.endswith("distances")
            values = random.choice((-1, 1), array.shape) if signed else int(fill == "ones")
            arrays[path] = np.full(array.shape, values, np.float32)
    tracker = followspot.restore(snapshot.pack(identity, arrays))
    for frame in FRAMES[1:10]:
        result = tracker.update(frame)
        assert np.isfinite([*result.box, result.score]).all()
    followspot.restore(tracker.snapshot())


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_each_setting_works_at_both_of_its_bounds(preset):
    tried = 0
    for name, schema in started().settings.model_json_schema()["properties"].items():
        for bound in {"minimum", "maximum"} & schema.keys():
            try:
                tracker = started(preset=preset, **{"update_gap_frames": 0, name: schema[bound]})
            except SettingsError:
                continue
            tried += 1
            for frame in FRAMES[1:4]:
                result = tracker.update(frame)
                assert np.isfinite([*result.box, result.score]).all(), name
            followspot.restore(tracker.snapshot())
    assert tried > 35


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"features": "hsv+hsv"}, "differ"),
        ({"features": "hsv+hog+lab"}, "at most 2"),
        ({"features": "sift"}, "haar"),
        ({"positive_radius": 30}, "negative_inner_radius"),
        ({"colour_bins": 36}, "limited to 108"),
        ({"candidates": 10**6}, "candidates"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        followspot.create("wdd", **settings)
