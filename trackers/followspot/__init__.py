"""Real-time object tracking on a CPU."""

import typing

from followspot import registry
from followspot.box import Box, BoxFormat, check_box
from followspot.errors import BoxError, FrameError, SettingsError, SnapshotError, WeightsError
from followspot.frame import Frame
from followspot.registry import DEFAULT_TRACKER, TRACKERS, create, restore, settings_type, warm_up
from followspot.result import Region, Result, Status
from followspot.tracker import Insight, Tracker

if typing.TYPE_CHECKING:
    from followspot.multi.tracker import MultiTracker
else:

    def __getattr__(name: str) -> type:
        """`MultiTracker` compiles kernels, so it is imported on first use."""
        if name == "MultiTracker":
            return registry.multi_tracker_class()
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), "MultiTracker"]


__all__ = [
    "DEFAULT_TRACKER",
    "TRACKERS",
    "Box",
    "BoxError",
    "BoxFormat",
    "Frame",
    "FrameError",
    "Insight",
    "MultiTracker",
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
