"""Textures, and objects drawn with them."""

import cv2
import numpy as np

from followspot import Box
from training.footage import Footage

Random = np.random.Generator
_SPRITE_PX = 96


def wander(random: Random, length: int, period: float, *shape: int) -> np.ndarray:
    """Smooth noise of about unit size that starts at 0."""
    speeds = 2 * np.pi / period * random.uniform(0.3, 1.7, (3, *shape))
    times = np.arange(length).reshape(-1, 1, *[1] * len(shape))
    waves = np.sin(times * speeds + random.uniform(0, 7, (3, *shape))).sum(axis=1) / 1.5
    return waves - waves[0]


def texture(random: Random, photo: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    """Part of a photo, blotches or a nearly plain colour."""
    kind = random.random()
    if kind < 0.6:
        rows, columns = (max(int(side * random.uniform(0.15, 0.7)), 2) for side in photo.shape[:2])
        top, left = random.integers(np.subtract(photo.shape[:2], (rows, columns)) + 1)
        return cv2.resize(photo[top : top + rows, left : left + columns], size_wh)
    cells = random.uniform(-1, 1, (*random.integers(3, 13, 2), random.choice((1, 3))))
    contrast = random.uniform(25, 127) if kind < 0.85 else random.uniform(0, 15)
    mean = random.uniform(contrast, 255 - contrast, random.choice((1, 3))) * np.ones(3)
    method = cv2.INTER_CUBIC if random.random() < 0.7 else cv2.INTER_NEAREST
    return cv2.resize((mean + contrast * cells).astype(np.uint8), size_wh, interpolation=method)


def silhouette(random: Random, roundness: float = 0.5) -> np.ndarray:
    """An alpha mask that fills its square: a rectangle or an ellipse."""
    mask = np.full((_SPRITE_PX, _SPRITE_PX), 255, np.uint8)
    if random.random() < roundness:
        cv2.circle(mask := mask * 0, (_SPRITE_PX // 2,) * 2, _SPRITE_PX // 2, 255, -1, cv2.LINE_AA)
    return mask


def paste(frame: np.ndarray, pixels: np.ndarray, alpha: np.ndarray, box: Box) -> None:
    """Stretch the pixels and their mask over `box`, and blend them into the frame."""
    x, y, w, h = (round(value) for value in box)
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + w, frame.shape[1]), min(y + h, frame.shape[0])
    if right > left and bottom > top:
        part = slice(top - y, bottom - y), slice(left - x, right - x)
        share = cv2.resize(alpha, (w, h))[part] * np.float32(1 / 255)
        under = frame[top:bottom, left:right]
        under[:] = cv2.blendLinear(cv2.resize(pixels, (w, h))[part], under, share, 1 - share)


def cut_out(frame: np.ndarray, box: Box) -> np.ndarray:
    return cv2.getRectSubPix(frame, (max(round(box.w), 1), max(round(box.h), 1)), box.center_xy)


def puppet(stage: Footage, photo: np.ndarray, random: Random) -> Footage:
    """A made-up target that moves over real footage: a body, perhaps with limbs that swing."""
    length, size_wh = len(stage), np.array(stage.size_wh)
    if random.random() < 0.25:
        stage = stage.showing([texture(random, stage.frames[0], stage.size_wh)] * length)
    limbs = int(random.choice((0, 0, 1, 2, 4)))
    skins = [texture(random, photo, (_SPRITE_PX, _SPRITE_PX)) for _ in range(2)]
    boxy = not limbs and random.random() < 0.6
    body = silhouette(random, 0 if boxy else 1)
    period, lively = random.uniform(15, 90), random.choice((0, 0.3, 1, 1))
    swings = random.uniform(0, 7, limbs) + 0.7 * wander(random, length, period, limbs)
    thickness = random.integers(6, 18, limbs)
    side = np.clip(np.exp(random.uniform(np.log(20), np.log(110))), 16, size_wh.min() / 2.5)
    sides = side * np.exp(
        random.normal(0, 0.25) * np.array((1, -1))
        + lively * 0.15 * wander(random, length, 2 * period, 2)
        + lively * 0.2 * wander(random, length, 150, 1)
    )
    reach = np.minimum(size_wh / 6, 1.5 * side) * random.choice((0, 0.3, 1, 1))
    centres = size_wh * random.uniform(0.3, 0.7, 2) + reach * wander(random, length, 130, 2)
    turns_deg = 0 if boxy else lively * 25
    turns_deg = turns_deg * wander(random, length, 2 * period)
    scrolls = np.arange(length) * lively * random.choice((0, 0, 1.5))
    frames, boxes, middle = [], np.empty((length, 4)), _SPRITE_PX // 2
    for number, frame in enumerate(stage.frames):
        pixels, alpha = np.roll(skins[0], int(scrolls[number]), axis=1), body
        if limbs:
            alpha = cv2.circle(body * 0, (middle, middle), middle // 2, 255, -1)
            pixels = np.where(alpha[..., None], pixels, skins[1])
            for angle, width in zip(swings[number], thickness, strict=True):
                tip = middle + 0.8 * middle * np.array((np.cos(angle), np.sin(angle)))
                cv2.line(alpha, (middle, middle), tip.astype(int), 255, int(width), cv2.LINE_AA)
        turn = cv2.getRotationMatrix2D((middle, middle), float(turns_deg[number]), 1)
        pixels = cv2.warpAffine(pixels, turn, alpha.shape, borderMode=cv2.BORDER_REFLECT)
        placed = Box(*np.round(Box.around(*centres[number], *sides[number])))
        paste(frame := frame.copy(), pixels, alpha, placed)
        tight = Box(*cv2.boundingRect(alpha)).rescaled(placed.w / _SPRITE_PX, placed.h / _SPRITE_PX)
        frames.append(frame)
        boxes[number] = tight.moved(placed.x, placed.y)
    return Footage.of(frames, boxes)
