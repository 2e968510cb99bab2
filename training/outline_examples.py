"""Draws the outline network's examples: a first view, and a later one around a wrong box."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from followspot.fused.colour import ColourModel, colour_bins, histograms
from followspot.fused.propose.evidence import APPEARANCE_MAPS, MAP_PX, SPAN, evidence_maps
from training.crops import CROP_PX, Track

Random = np.random.Generator
_REAL_SHARE = 0.4
"""Of the examples, from the clips as they are."""
_OTHER_BOX_SHARE = 0.3
"""Their box is drawn wider, tighter or off centre in every view, as another person might."""
_IMPOSTOR_SHARE = 0.06
"""They get another example's first view, so that colours and motion alone prove nothing."""
_CLEAR = 0.8
_TURN_RAD = 0.12


class Batch(NamedTuple):
    """`places` are the true sides in `maps`, as shares of them."""

    maps: np.ndarray
    first_maps: np.ndarray
    places: np.ndarray
    visible: np.ndarray


def _jitter(random: Random, sigma: float) -> np.ndarray:
    shift_x, shift_y, log_w, log_h, log_both = random.normal(0, sigma, 5)
    return np.clip((shift_x, shift_y, log_w + 0.7 * log_both, log_h + 0.7 * log_both), -0.7, 0.7)


def _moved(corners: np.ndarray, jitter: np.ndarray) -> np.ndarray:
    """`corners` is (..., 2, 2): the top left, then the bottom right."""
    size = corners[..., 1:, :] - corners[..., :1, :]
    middle = corners[..., :1, :] + size * (1 + jitter[..., None, :2]) / 2
    return middle + size * np.exp(jitter[..., None, 2:]) * ((-0.5,), (0.5,))


def _mirroring(random: Random) -> np.ndarray:
    across, down, transposed = random.random(3) < (0.5, 0.3, 0.3)
    matrix = np.diag((-1.0 if across else 1.0, -1.0 if down else 1.0))
    return matrix[:, ::-1] if transposed else matrix


def _recolouring(random: Random) -> np.ndarray:
    """A map of YCrCb, so that the network learns no object by heart."""
    gain = random.uniform(0.7, 1.2) * (-1 if random.random() < 0.33 else 1)
    chroma = random.uniform(0.6, 1.4) * (random.random() > 0.08) * np.exp(7j * random.random())
    linear = np.array(((gain, 0, 0), (0, chroma.real, chroma.imag), (0, -chroma.imag, chroma.real)))
    return np.column_stack((linear, 128 - 128 * linear.sum(axis=1) + (random.normal(0, 10), 0, 0)))


def _counts(crop: np.ndarray) -> np.ndarray:
    half = MAP_PX / SPAN / 2
    return histograms(colour_bins(crop[0]), MAP_PX / 2, MAP_PX / 2, half, half, MAP_PX)


def _example(track: Track, random: Random) -> tuple:
    """Colours are learned from the first view, and from a recent one whose box is wrong too."""
    clear, now = np.flatnonzero(track.visible > _CLEAR), random.integers(len(track.crops))
    first = clear[random.integers(len(clear))]
    recent = clear[max(np.searchsorted(clear, now) - random.integers(1, 4), 0)]
    corners = track.corners[[now, first, recent]].reshape(3, 2, 2)
    if random.random() < _OTHER_BOX_SHARE:
        corners = _moved(corners, _jitter(random, 0.15))
    error = _jitter(random, random.uniform(0.08, 0.3))
    boxes = _moved(corners, np.array((error, 0 * error, random.random() * error)))
    middles, sizes = boxes.mean(axis=1), SPAN * (boxes[:, 1] - boxes[:, 0])
    mirroring, recolouring = _mirroring(random), _recolouring(random)
    turn = cv2.getRotationMatrix2D((0, 0), np.degrees(random.normal(0, _TURN_RAD)), 1)[:, :2]
    linears = sizes[..., None] * (mirroring, turn @ mirroring, mirroring) * (CROP_PX / MAP_PX)
    origins = middles * CROP_PX - 0.5 - linears.sum(axis=-1) * (MAP_PX - 1) / 2
    crops = np.empty((3, 2, MAP_PX, MAP_PX, 3), np.uint8)
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (MAP_PX, MAP_PX)
    matrices = np.dstack((linears, origins))
    for crop, index, matrix in zip(crops, (now, first, recent), matrices, strict=True):
        for source, planes in zip(track.crops[index], crop, strict=True):
            cv2.warpAffine(source, matrix, size, planes, flags, cv2.BORDER_REPLICATE)
        cv2.transform(crop[0], recolouring, crop[0])
    colour = ColourModel()
    colour.start(_counts(crops[1]))
    colour.learn(_counts(crops[2]), random.random() ** 0.3)
    places = np.sort((corners[0] - middles[0]) / sizes[0] @ mirroring, axis=0).ravel() + 0.5
    maps, first_maps = (evidence_maps(crop, colour) for crop in crops[:2])
    return maps, first_maps[..., :APPEARANCE_MAPS], places, track.visible[now]


def batches(tracks: list[Track], size: int) -> Iterator[Batch]:
    random, whole = np.random.default_rng(0), np.array([track.whole for track in tracks])
    shares = np.where(whole, _REAL_SHARE / whole.sum(), (1 - _REAL_SHARE) / (~whole).sum())
    while True:
        rows = [_example(tracks[i], random) for i in random.choice(len(tracks), size, p=shares)]
        batch = Batch(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))
        impostors = round(_IMPOSTOR_SHARE * size)
        batch.first_maps[:impostors], batch.visible[:impostors] = batch.first_maps[-impostors:], 0
        yield batch
