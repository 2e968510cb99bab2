"""The tracking function, called as CVAT's agent calls it."""

import cv2
import numpy as np
import pytest
from cvat_sdk import auto_annotation as sdk
from PIL import Image

from followspot import Box, SettingsError
from followspot.adapters import cvat
from tests.client.media import BOX, library_boxes
from tests.scenes import moving_target

FRAMES, TRUTH = moving_target(8)


class Context(sdk.TrackingFunctionShapeContext):
    original_shape_type = "rectangle"


def tracked(images, boxes, **parameters):
    """For each box, its shapes on the images after the first."""
    function, context = cvat.create(**parameters), Context()
    assert isinstance(function.spec, sdk.TrackingFunctionSpec)
    assert function.spec.supported_shape_types == {"rectangle"}
    first, *later = (function.preprocess_image(context, image) for image in images)
    shapes = [sdk.TrackableShape(type="rectangle", points=Box(*box).xyxy) for box in boxes]
    states = [function.init_tracking_state(context, first, shape) for shape in shapes]
    by_image = [[function.track(context, image, state) for state in states] for image in later]
    return list(zip(*by_image, strict=True))


def rgb(frames):
    return [Image.fromarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)) for frame in frames]


def test_each_shape_gets_the_librarys_boxes_and_a_sliver_spoils_nothing():
    shapes, _ = tracked(rgb(FRAMES), [BOX, (200, 10, 1, 30)], rigid=True)
    for shape, box in zip(shapes, library_boxes(FRAMES, rigid=True)[1:], strict=True):
        assert shape == sdk.TrackableShape(type="rectangle", points=box.xyxy)


def test_a_lost_target_has_no_shape():
    (shapes,) = tracked(rgb([*FRAMES[:2], *[np.zeros_like(FRAMES[0])] * 60]), [BOX])
    assert shapes[0] is not None and shapes[-1] is None


def test_deep_grey_is_not_clipped():
    grey = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY).astype(np.uint16) + 7900 for frame in FRAMES]
    (shapes,) = tracked(map(Image.fromarray, grey), [BOX])
    assert shapes[-1].points == pytest.approx(TRUTH[-1].xyxy, abs=4)


def test_a_wrong_parameter_is_refused_when_the_agent_starts():
    with pytest.raises(SettingsError, match="rigged"):
        cvat.create(rigged=True)
