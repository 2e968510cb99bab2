"""Pillow's images as frames."""

import cv2
import numpy as np
from PIL.Image import Image


def pixels_of(image: Image) -> np.ndarray:
    if image.mode.startswith("I"):  # deep grey, which a conversion to RGB would clip
        return np.asarray(image).clip(0, 2**16 - 1).astype(np.uint16)
    return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)
