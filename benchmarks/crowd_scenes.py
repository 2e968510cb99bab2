"""Crowds composed from DAVIS's masked objects, which walk, cross, come and go."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from followspot import Box

SIZE_WH = (768, 576)
_WORLD_WH = np.array((1280, 900))
_SPRITE_FRAMES = 24
_SPRITE_SIDE_PX = 70


class Scene(NamedTuple):
    """`tracks` has rows of frame, object, x, y, w, h, for objects at least half in the picture."""

    frames: list[np.ndarray]
    tracks: np.ndarray


class Footage(NamedTuple):
    """One clip: a picture without its object, and that object's BGRA cut-outs."""

    backdrop: np.ndarray
    sprites: list[np.ndarray]


def read_footage(folder: Path) -> list[Footage]:
    return [_cut_out(path) for path in sorted(folder.glob("*.masks.npz"))]


def _cut_out(path: Path) -> Footage:
    video = cv2.VideoCapture(str(path).replace(".masks.npz", ".mp4"))
    masks = np.load(path)["masks"][:_SPRITE_FRAMES].astype(np.uint8)
    frames = [video.read()[1] for _ in masks]
    scale = _SPRITE_SIDE_PX / np.median([Box(*cv2.boundingRect(mask)).mean_side for mask in masks])
    sprites = []
    for frame, mask in zip(frames, masks, strict=True):
        x, y, w, h = cv2.boundingRect(mask)
        if min(w, h) * scale > 12:
            sprite = np.dstack((frame, 255 * mask))[y : y + h, x : x + w]
            sprites.append(cv2.resize(sprite, None, None, scale, scale, cv2.INTER_AREA))
    x, y, w, h = cv2.boundingRect(masks[0])
    backdrop = frames[0].copy()
    backdrop[y : y + h, x : x + w] = np.roll(frames[0], w, axis=1)[y : y + h, x : x + w]
    return Footage(backdrop, sprites + sprites[::-1])


def compose(
    footage: list[Footage], seed: int, objects: int, moving_camera: bool, frames: int = 150
) -> Scene:
    """About a third of the objects have a twin. One that leaves the picture does not return."""
    random = np.random.default_rng(seed)
    backdrop = cv2.resize(footage[random.integers(len(footage))].backdrop, _WORLD_WH)
    kinds = random.choice(len(footage), min(objects * 3 // 2, len(footage)), replace=False)
    cameras = list(_camera_path(random, frames, moving_camera))
    walkers: dict[int, _Walker] = {}
    pictures, tracks, count = [], [], 0
    for number, camera in enumerate(cameras):
        while len(walkers) < objects:
            sprites = footage[random.choice(kinds)].sprites
            walkers[count], count = _Walker(sprites, random, camera, inside=not number), count + 1
        picture = cv2.warpAffine(backdrop, camera, SIZE_WH, borderMode=cv2.BORDER_REFLECT)
        placed = [(*walker.step(camera), key) for key, walker in walkers.items()]
        for box, sprite, key in sorted(placed, key=lambda one: one[0].y + one[0].h):
            _paste(picture, sprite, box)
            share = box.share_within(Box(0, 0, *SIZE_WH))
            if share >= 0.5:
                tracks.append((number, key, *box.intersection(Box(0, 0, *SIZE_WH))))
            if walkers[key].has_gone(share):
                del walkers[key]
        exposure = 1 + 0.15 * moving_camera * np.sin(number / 17)
        pictures.append(cv2.convertScaleAbs(picture, alpha=exposure))
    return Scene(pictures, np.array(tracks))


def _camera_path(random: np.random.Generator, frames: int, moving: bool) -> Iterator[np.ndarray]:
    """Maps from the world to the picture: a pan of up to 12 pixels a frame, a zoom and a shake."""
    phases = random.uniform(0, 2 * np.pi, 3)
    for number in range(frames):
        pan_x, pan_y, zoom = moving * np.sin(number / np.array((14, 19, 25)) + phases)
        center = _WORLD_WH / 2 + (150 * pan_x, 70 * pan_y) + moving * random.normal(0, 2, 2)
        scale = 1 + 0.15 * zoom
        yield np.c_[scale * np.eye(2), np.divide(SIZE_WH, 2) - scale * center]


class _Walker:
    def __init__(
        self,
        sprites: list[np.ndarray],
        random: np.random.Generator,
        camera: np.ndarray,
        inside: bool,
    ) -> None:
        self._sprites, self._random = sprites, random
        self._age, self._phase, self._entered = 0, random.integers(len(sprites)), False
        self._scale, self._speed = random.uniform(0.55, 1.0), random.uniform(1, 7)
        self._heading, self._turn = random.uniform(0, 2 * np.pi), 0.0
        start = random.uniform(0.08, 0.92, 2) * SIZE_WH
        if not inside:
            side = random.integers(2)
            start[0] = (-50, SIZE_WH[0] + 50)[side]
            self._heading = np.pi * side + random.normal(0, 0.3)
        self._place = (start - camera[:, 2]) / camera[0, 0]

    def step(self, camera: np.ndarray) -> tuple[Box, np.ndarray]:
        self._age += 1
        self._turn = 0.9 * self._turn + self._random.normal(0, 0.02)
        self._heading += self._turn
        self._place += self._speed * np.array((np.cos(self._heading), np.sin(self._heading) / 2))
        sprite = self._sprites[(self._age + self._phase) % len(self._sprites)]
        w, h = (max(round(side * self._scale * camera[0, 0]), 4) for side in sprite.shape[1::-1])
        x, y = camera @ (*self._place, 1)
        return Box(round(x - w / 2), round(y - h / 2), w, h), sprite

    def has_gone(self, share_in_picture: float) -> bool:
        self._entered |= share_in_picture >= 0.5
        return not share_in_picture and (self._entered or self._age > 30)


def _paste(picture: np.ndarray, sprite: np.ndarray, box: Box) -> None:
    part = box.intersection(Box(0, 0, *SIZE_WH))
    if part.w and part.h:
        left, top, right, bottom = part.moved(-box.x, -box.y).index_xyxy
        sprite = cv2.resize(sprite, box[2:], interpolation=cv2.INTER_AREA)[top:bottom, left:right]
        left, top, right, bottom = part.index_xyxy
        under = picture[top:bottom, left:right]
        under[:] = under + sprite[..., 3:] / 255 * (sprite[..., :3].astype(float) - under)
