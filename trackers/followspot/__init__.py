"""Real-time single-object tracking on a CPU."""

from followspot.box import Box, BoxFormat, check_box
from followspot.errors import BoxError, FrameError, SettingsError, SnapshotError, WeightsError
from followspot.frame import Frame
from followspot.registry import DEFAULT_TRACKER, TRACKERS, create, restore, settings_type, warm_up
from followspot.result import Region, Result, Status
from followspot.tracker import Insight, Tracker

__all__ = [
    "DEFAULT_TRACKER",
    "TRACKERS",
    "Box",
    "BoxError",
    "BoxFormat",
    "Frame",
    "FrameError",
    "Insight",
    "Region",
    "Result",
    "SettingsError",
    "SnapshotError",
    "Status",
    "Tracker",
    "WeightsError",
    "check_box",
    "create",
    "restore",
    "settings_type",
    "warm_up",
]
