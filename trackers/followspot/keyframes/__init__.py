"""Boxes on any frames of a recording, tracked both ways. Frames come from the caller."""

from followspot.keyframes.joining import join
from followspot.keyframes.passes import Pass
from followspot.keyframes.points import Origin, Point
from followspot.keyframes.stretches import Keyframe, Leg, Stretch, legs_to_run, stretches

__all__ = [
    "Keyframe",
    "Leg",
    "Origin",
    "Pass",
    "Point",
    "Stretch",
    "join",
    "legs_to_run",
    "stretches",
]
