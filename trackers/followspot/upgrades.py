"""Turns the envelope of each earlier snapshot format into that of the next."""

import numpy as np

from followspot import state
from followspot.clock import Clock
from followspot.state import Arrays
from followspot.track import Track
from followspot.velocity import Velocity


def from_format_1(envelope: Arrays) -> Arrays:
    """It had no gallery, and held the velocity in pixels a second."""
    clock, velocity, blank = Clock(), Velocity(), Track()
    state.fill(clock, envelope, "clock.")
    velocity.set(state.read(envelope, "velocity_xy", np.zeros(2)) * clock.step_s)
    return {
        **{key: array for key, array in envelope.items() if key != "velocity_xy"},
        **state.flatten(velocity, "velocity."),
        **state.flatten(blank.gallery, "gallery."),
        "has_model": np.asarray(True),
    }


UPGRADES = {1: from_format_1}
