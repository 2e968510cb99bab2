import contextlib
import json
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import followspot
from followspot import SnapshotError, snapshot
from tests.scenes import backdrop, moving_target

every_tracker = pytest.mark.parametrize("name", followspot.TRACKERS)
FRAMES, TRUTH = moving_target(24)
SIZE_LIMITS = {"fused": 2e6, "walsa": 1e6, "wdd": 2e6, "asla": 1e6}


@cache
def midway(name):
    tracker = followspot.create(name, seed=3)
    tracker.init(FRAMES[0], TRUTH[0])
    for frame in FRAMES[1:12]:
        tracker.update(frame)
    return tracker.snapshot()


@every_tracker
def test_restoring_before_every_frame_changes_no_result(name):
    steady, restored = followspot.create(name), followspot.create(name)
    steady.init(FRAMES[0], TRUTH[0])
    restored.init(FRAMES[0], TRUTH[0])
    for frame in FRAMES[1:14] + [backdrop()] * 5 + FRAMES[14:]:
        restored = followspot.restore(restored.snapshot())
        assert restored.result == steady.result
        assert restored.update(frame) == steady.update(frame)
    assert len(steady.snapshot()) < SIZE_LIMITS[name]


def test_another_process_continues_with_identical_boxes(tmp_path):
    expected = {}
    for name in followspot.TRACKERS:
        (tmp_path / name).write_bytes(midway(name))
        tracker = followspot.restore(midway(name))
        expected[name] = [list(tracker.update(frame).box) for frame in FRAMES[12:]]
    np.save(tmp_path / "frames.npy", FRAMES[12:])
    program = """
import json, pathlib, followspot, numpy
trackers = {n: followspot.restore(pathlib.Path(n).read_bytes()) for n in followspot.TRACKERS}
frames = numpy.load("frames.npy")
print(json.dumps({n: [t.update(f).box for f in frames] for n, t in trackers.items()}))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert json.loads(printed) == expected


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not a followspot snapshot"),
        (lambda data: data.hex(), "is bytes"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:], "damaged"),
        (lambda data: data[:4] + b"\x63" + data[5:], "format 99"),
    ],
)
def test_damage_is_named(damage, cause):
    with pytest.raises(SnapshotError, match=cause):
        followspot.restore(damage(midway("walsa")))


@every_tracker
def test_a_missing_or_reshaped_field_is_refused(name):
    identity, arrays = snapshot.unpack(midway(name))
    without_box = {path: array for path, array in arrays.items() if path != "box"}
    for forged in (without_box, arrays | {"box": np.ones(5)}, arrays | {"box": np.zeros(4)}):
        with pytest.raises(SnapshotError):
            followspot.restore(snapshot.pack(identity, forged))


@every_tracker
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=120, derandomize=True, deadline=None)
@given(data=st.data())
def test_a_forged_value_is_refused_or_harmless(name, data):
    identity, arrays = snapshot.unpack(midway(name))
    path = data.draw(st.sampled_from(sorted(arrays)))
    value = data.draw(st.sampled_from([0, -1, 1e-30, 0.5, 900, -1e6, 1e14, -1e14, np.nan, np.inf]))
    arrays[path] = np.full(arrays[path].shape, value).astype(arrays[path].dtype)
    with contextlib.suppress(SnapshotError):
        tracker = followspot.restore(snapshot.pack(identity, arrays))
        for frame in FRAMES[12:15]:
            result = tracker.update(frame)
            assert np.isfinite(result.box).all()
            assert 0 <= result.score <= 1
