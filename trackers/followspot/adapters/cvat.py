"""A tracking function for CVAT: `cvat-cli function ... --function-module` takes this module."""

from typing import Any

import numpy as np
from cvat_sdk.auto_annotation import (
    TrackableShape,
    TrackingFunctionContext,
    TrackingFunctionShapeContext,
    TrackingFunctionSpec,
)
from PIL.Image import Image

import followspot
from followspot import Box, Status, Tracker
from followspot.adapters.annotations import nearest_trackable
from followspot.adapters.pillow import pixels_of

_RECTANGLE = "rectangle"


class CvatTracker:
    """The SDK's `TrackingFunction`. Takes the arguments of `followspot.create`."""

    spec = TrackingFunctionSpec(supported_shape_types=[_RECTANGLE])

    def __init__(self, tracker: str = followspot.DEFAULT_TRACKER, **arguments: Any) -> None:
        self._arguments = {"name": tracker, **arguments}
        # A bad setting, and the wait for the compiler, come now and not at an annotator's click.
        followspot.create(**self._arguments)
        followspot.warm_up(tracker, weights=arguments.get("weights"))

    def preprocess_image(self, context: TrackingFunctionContext, image: Image) -> np.ndarray:
        return pixels_of(image)

    def init_tracking_state(
        self, context: TrackingFunctionShapeContext, pp_image: np.ndarray, shape: TrackableShape
    ) -> Tracker:
        left, top, right, bottom = shape.points
        height, width = pp_image.shape[:2]
        tracker = followspot.create(**self._arguments)
        # One request holds many shapes, and a refusal would fail them all.
        box = nearest_trackable((left, top, right - left, bottom - top), (width, height))
        tracker.init(pp_image, box)
        return tracker

    def track(
        self, context: TrackingFunctionShapeContext, pp_image: np.ndarray, state: Tracker
    ) -> TrackableShape | None:
        """None while the target is lost. An occluded one keeps its predicted box."""
        result = state.update(pp_image)
        box = result.box.intersection(Box(0, 0, *pp_image.shape[1::-1]))
        if result.status is Status.LOST or not (box.w and box.h):
            return None
        return TrackableShape(type=_RECTANGLE, points=[float(side) for side in box.xyxy])


create = CvatTracker
"""The name under which `cvat-cli` looks for a function's factory."""
