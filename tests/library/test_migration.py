"""Snapshots that another release wrote.

The samples are never regenerated. Those of format 1 have seed 3, and were saved:
NAME-format-1 after 12 frames of `moving_target`; NAME-format-1-lost after 6 of them and two
seconds of `backdrop`; fused-format-1-network after 6 frames of a red target, with the tiny network.
"""

import contextlib
import lzma
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import followspot
from followspot import Box, Frame, SnapshotError, WeightsError, snapshot, state
from followspot.walsa.tracker import WalsaTracker
from tests.fused.tiny_network import write_tiny_network
from tests.scenes import backdrop, moving_target, paste, texture

every_tracker = pytest.mark.parametrize("name", followspot.TRACKERS)
honest_trackers = pytest.mark.parametrize("name", ["fused", "walsa", "wdd"])
FRAMES, TRUTH = moving_target(66)
SAMPLES = Path(__file__).parent / "samples"


@cache
def sample(name):
    return lzma.decompress((SAMPLES / f"{name}.xz").read_bytes())


@cache
def saved(name, lost=False):
    """Far from where it started, with verified views."""
    tracker = followspot.create(name)
    tracker.init(FRAMES[0], TRUTH[0])
    for frame in FRAMES[1:54]:
        tracker.update(frame)
    for timestamp_s in (0, 0.5, 1, 2) if lost else ():
        tracker.update(Frame(backdrop(), timestamp_s))
    return tracker.snapshot()


def from_a_later_design(data):
    """The same envelope, beside a state that means nothing to this release."""
    identity, arrays = snapshot.unpack(data)
    envelope, _ = snapshot.split(arrays)
    later = identity.model_copy(update={"state_version": 999})
    return snapshot.pack(later, {**envelope, "model.unheard_of": np.ones(3)})


def assert_follows(tracker, frames, box):
    result = [tracker.update(frame) for frame in frames][-1]
    assert result.status == "tracking"
    assert result.box.iou(box) > 0.6


@every_tracker
def test_a_format_1_sample_goes_on_tracking(name):
    tracker = followspot.restore(sample(f"{name}-format-1"))
    assert (tracker.name, tracker.seed) == (name, 3)
    assert tracker.result.box.iou(TRUTH[11]) > 0.6
    assert tracker.result.velocity_xy == pytest.approx((60, 30), abs=35)
    assert_follows(tracker, FRAMES[12:24], TRUTH[23])
    rebuilt = followspot.restore(from_a_later_design(tracker.snapshot()))
    assert rebuilt.track.gallery.added
    assert_follows(rebuilt, FRAMES[24:30], TRUTH[29])


@every_tracker
def test_a_format_1_sample_saved_while_lost_finds_its_target(name):
    tracker = followspot.restore(sample(f"{name}-format-1-lost"))
    assert tracker.result.status == "lost"
    tracker = followspot.restore(tracker.snapshot())
    if name != "asla":  # which learns whatever it is shown
        assert {tracker.update(backdrop()).status for _ in range(10)} == {"lost"}
    assert_follows(tracker, FRAMES[8:24], TRUTH[23])


def test_a_format_1_sample_with_the_network_goes_on_tracking(tmp_path):
    weights = write_tiny_network(tmp_path)
    with pytest.raises(WeightsError, match="name their folder"):
        followspot.restore(sample("fused-format-1-network"))
    # Another release of onnx may write the same network as other bytes.
    identity, arrays = snapshot.unpack(sample("fused-format-1-network"))
    identity.weights_sha256 = followspot.create(weights=weights).weights_sha256
    tracker = followspot.restore(snapshot.pack(identity, arrays), weights=weights)
    boxes = [Box(60 + 2 * step, 80 + step, 40, 44) for step in range(6, 18)]
    frames = [backdrop()[..., [0, 0, 0]] for _ in boxes]
    for frame, (x, y, w, h) in zip(frames, boxes, strict=True):
        frame[y : y + h, x : x + w] = texture((w, h), 5, high=50) + np.uint8((0, 0, 205))
    assert_follows(tracker, frames, boxes[-1])


@pytest.mark.parametrize("name", ["walsa", "wdd", "asla"])
@pytest.mark.parametrize("suffix", ["", "-lost"])
def test_the_papers_trackers_take_over_a_format_1_state_unchanged(name, suffix):
    data = sample(f"{name}-format-1{suffix}")
    before, after = (snapshot.unpack(one)[1] for one in (data, followspot.restore(data).snapshot()))
    np.testing.assert_equal(after, before)


@every_tracker
def test_a_state_that_cannot_be_read_is_rebuilt_from_the_envelope(name):
    original = followspot.restore(saved(name)).result
    rebuilt = followspot.restore(from_a_later_design(saved(name)))
    for field in ("box", "score", "status", "velocity_xy"):
        assert getattr(rebuilt.result, field) == getattr(original, field)
    twin = followspot.restore(rebuilt.snapshot())
    for frame, box in zip(FRAMES[54:], TRUTH[54:], strict=True):
        result = rebuilt.update(frame)
        assert result == twin.update(frame)
        assert result.status == "tracking"
        assert result.box.iou(box) > 0.6


@honest_trackers
def test_a_target_that_was_lost_is_rebuilt_and_found(name):
    rebuilt = followspot.restore(from_a_later_design(saved(name, lost=True)))
    assert rebuilt.result.status == "lost"
    stranger = paste(backdrop(), rebuilt.result.box, seed=9)
    assert {rebuilt.update(backdrop()).status for _ in range(5)} == {"lost"}
    assert "tracking" not in {rebuilt.update(frame).status for frame in [backdrop(), stranger] * 5}
    assert_follows(rebuilt, FRAMES[54:], TRUTH[-1])


@every_tracker
def test_a_rebuild_learns_the_verified_views(name):
    identity, arrays = snapshot.unpack(from_a_later_design(saved(name)))
    assert arrays["gallery.added"] == 3
    only_first = arrays | {"gallery.added": np.asarray(1)}
    full, bare = (
        state.flatten(followspot.restore(snapshot.pack(identity, one)).model)
        for one in (arrays, only_first)
    )
    assert any(array.ndim and not np.array_equal(array, bare[key]) for key, array in full.items())


@every_tracker
def test_with_no_view_a_tracked_target_is_learned_from_the_next_frame(name):
    tracker = followspot.restore(from_a_later_design(sample(f"{name}-format-1")))
    tracker = followspot.restore(tracker.snapshot())
    assert tracker.result.region[:4] == (0, 0, 320, 240)
    assert_follows(tracker, FRAMES[12:24], TRUTH[23])


@every_tracker
@pytest.mark.parametrize(("suffix", "skipped"), [("-lost", 0), ("", 20)])
def test_with_no_view_a_stale_box_is_not_learned(name, suffix, skipped):
    tracker = followspot.restore(from_a_later_design(sample(f"{name}-format-1{suffix}")))
    frames = [Frame(backdrop(), skipped_before=skipped)] + [backdrop()] * 50
    statuses = [tracker.update(frame).status for frame in frames]
    assert "tracking" not in statuses
    assert followspot.restore(tracker.snapshot()).result.status == "lost"
    tracker.inspect()
    tracker.init(FRAMES[0], TRUTH[0])
    assert_follows(tracker, FRAMES[1:4], TRUTH[3])


@pytest.mark.parametrize("complete", [True, False])
def test_a_later_release_migrates_an_older_state_or_else_rebuilds(monkeypatch, complete):
    data, old_version, versions = saved("walsa"), WalsaTracker.state_version, []
    exact, rebuilt = map(followspot.restore, (data, from_a_later_design(data)))

    def migrate(tracker, version, arrays):
        versions.append(version)
        state.fill(tracker.model, arrays, "model.")
        return complete

    monkeypatch.setattr(WalsaTracker, "state_version", old_version + 1)
    monkeypatch.setattr(WalsaTracker, "_migrate", migrate)
    result = followspot.restore(data).update(FRAMES[54])
    followspot.restore(from_a_later_design(data))
    assert versions == [old_version]
    assert result == (exact if complete else rebuilt).update(FRAMES[54])


@every_tracker
@pytest.mark.parametrize("older", [True, False], ids=["migrated", "rebuilt"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_a_forged_value_is_refused_or_harmless(name, older, data):
    stored = sample(f"{name}-format-1") if older else from_a_later_design(saved(name))
    identity, arrays = snapshot.unpack(stored)
    key = data.draw(st.sampled_from(sorted(arrays)))
    value = data.draw(st.sampled_from([0, -1, 1e-30, 0.5, 4, 160, 3e4, -1e6, 1e14, np.nan]))
    forged = arrays[key].copy()
    part = data.draw(st.sampled_from([slice(None), slice(1), slice(2, 3)]))
    forged.reshape(-1)[part] = np.array(value).astype(forged.dtype)
    with contextlib.suppress(SnapshotError):
        tracker = followspot.restore(snapshot.pack(identity, arrays | {key: forged}))
        for frame in FRAMES[12:14]:
            result = tracker.update(frame)
            assert np.isfinite((*result.box, *result.velocity_xy)).all()
            assert 0 <= result.score <= 1
