import inspect
import subprocess
import sys
import types

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import followspot
from followspot import SettingsError, jit
from tests.scenes import moving_target

every_tracker = pytest.mark.parametrize("name", followspot.TRACKERS)


def test_the_export_list_is_the_public_names():
    public = {
        name
        for name, member in inspect.getmembers(followspot)
        if not name.startswith("_") and not isinstance(member, types.ModuleType)
    }
    assert public == set(followspot.__all__)


def test_importing_the_package_compiles_nothing():
    program = "import sys, followspot; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"name": "csrt"}, "choose from fused"),
        ({"name": "walsa", "partcles": 5}, "unknown setting 'partcles'"),
        ({"name": "walsa", "particles": 10**9}, "particles"),
        ({"seed": -1}, "seed"),
        ({"seed": 0.5}, "seed"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(SettingsError, match=cause):
        followspot.create(**arguments)


def test_update_before_init_says_what_to_do():
    with pytest.raises(ValueError, match="call init"):
        followspot.create().update(np.zeros((9, 9), np.uint8))


@every_tracker
def test_results_depend_on_neither_threads_nor_an_earlier_target(name):
    frames, truth = moving_target(12)
    tracker, runs = followspot.create(name), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            tracker.init(frames[0], truth[0])
            runs.append([tracker.update(frame) for frame in frames[1:]])
    assert runs[0] == runs[1]


@every_tracker
def test_insight_is_ready_to_draw(name):
    frames, truth = moving_target(2)
    tracker = followspot.create(name)
    tracker.init(frames[0], truth[0])
    tracker.update(frames[1])
    templates, patch_weights = tracker.inspect()
    assert (templates.dtype, templates.ndim) == (np.uint8, 3)
    assert templates[0].std() > 10
    assert not patch_weights.size or patch_weights.sum() == pytest.approx(1, abs=1e-3)


def test_kernels_compile_where_no_folder_is_writable(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])

    def double(number):
        return 2 * number

    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(double)
    assert jit.kernel("int64(int64)")(double)(21) == 42
