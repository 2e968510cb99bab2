import numpy as np
import pytest

from followspot import Box
from followspot.fused.propose.signature import Features, Signature

AREA, MIDDLE = Box(100, 50, 120, 120), Box(130, 80, 60, 60)
CHANNELS = 8


def showing(target, seed=0):
    """Every cell shares a large offset, as a network's features do."""
    cells = 20 + np.random.default_rng(seed).normal(0, 0.3, (12, 12, CHANNELS))
    cells[3:9, 3:9] += target.repeat(2, 0).repeat(2, 1)
    return Features(cells.astype(np.float32), AREA)


def thing(seed):
    return np.random.default_rng(seed).normal(0, 1, (3, 3, CHANNELS))


def taught(*targets):
    signature = Signature.blank(CHANNELS)
    for seed, target in enumerate(targets):
        features = showing(target, seed)
        signature.learn(features, MIDDLE, signature.compare(features, MIDDLE), 1)
    return signature


def test_a_pattern_holds_what_is_under_each_zone_of_the_box():
    places = np.dstack(np.meshgrid(105 + 10 * np.arange(12), 55 + 10 * np.arange(12)))
    pattern = Features(places.astype(np.float32), AREA).pattern(Box(130, 95, 60, 30))
    centres = [(x, y) for y in (100, 110, 120) for x in (140, 160, 180)]
    assert pattern == pytest.approx(np.array(centres), abs=0.5)


def test_it_tells_the_target_from_a_stranger_and_from_itself_upside_down():
    signature = taught(thing(1))
    own, stranger, upside_down = (
        signature.compare(showing(one, 99), MIDDLE).first
        for one in (thing(1), thing(2), thing(1)[::-1])
    )
    assert own > 0.9
    assert stranger < 0.4
    assert upside_down < 0.7


def test_it_follows_a_change_of_looks_and_keeps_the_first_view():
    signature = taught(thing(1), *[thing(2)] * 30)
    old, new = (signature.compare(showing(thing(seed), 99), MIDDLE) for seed in (1, 2))
    assert min(old.first, new.recent) > 0.9
    assert max(old.recent, new.first) < 0.4
    assert old.change < -0.4 < 0 < new.change
