"""The particle filter's two ends: drawing boxes, and making one answer of their scores."""

import numpy as np

from followspot.box import Box
from followspot.walsa.settings import ParticleSettings

_TEMPERATURE = 0.5  # in standard deviations of the scores


def draw(
    box: Box,
    spread_xy: tuple[float, float],
    settings: ParticleSettings,
    random: np.random.Generator,
) -> np.ndarray:
    """Gaussian boxes around `box`, as centre x, centre y, width, height.

    They come in mirrored pairs, so that even a few have no bias of their own.
    """
    noise = random.standard_normal(((settings.particles + 1) // 2, 4))
    noise *= (*spread_xy, settings.scale_sigma, settings.aspect_sigma)
    dx, dy, scale, aspect = np.concatenate((noise, -noise))[: settings.particles].T
    x, y = box.center_xy
    return np.column_stack(
        (x + dx, y + dy, box.w * np.exp(scale + aspect), box.h * np.exp(scale - aspect))
    )


def consensus(boxes_cxcywh: np.ndarray, scores: np.ndarray) -> Box:
    """The mean of the boxes, leaning on the best. It jitters less than the best alone."""
    weights = np.exp((scores - scores.max()) / (_TEMPERATURE * scores.std() + 1e-6))
    return Box.around(*((boxes_cxcywh * weights[:, None]).sum(axis=0) / weights.sum()).tolist())
