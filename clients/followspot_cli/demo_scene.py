"""The demo's scene: a balloon at dusk that passes behind a tower. Its true boxes are known."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from followspot_client.sources import Source, SourceFrame

WIDTH, HEIGHT = 960, 540
_FPS = 30.0
_FRAME_COUNT = 300
_SMOOTHING = 2  # shapes are drawn this much larger, then reduced
_TOWER_X = 500
_BALLOON_WH = (72, 100)


class DemoScene(Source):
    name = "the demo scene"
    fps = _FPS
    frame_count = _FRAME_COUNT

    def __init__(self) -> None:
        self._backdrop = _backdrop()
        self._balloon = _balloon()
        self._tower = _tower()

    def frames(self) -> Iterator[SourceFrame]:
        for index in range(_FRAME_COUNT):
            yield SourceFrame.of_pixels(index, index / _FPS, self._draw(index))

    @staticmethod
    def true_box(index: int) -> tuple[float, float, float, float]:
        along = index / (_FRAME_COUNT - 1)
        w, h = (side * (1 + 0.2 * along) for side in _BALLOON_WH)
        center_x = 110 + 740 * along
        center_y = 270 - 70 * along + 28 * math.sin(2.4 * math.pi * along)
        return center_x - w / 2, center_y - h / 2, w, h

    def _draw(self, index: int) -> np.ndarray:
        frame = self._backdrop.copy()
        x, y, w, _ = self.true_box(index)
        scale = w / self._balloon.shape[1]
        placement = np.array(((scale, 0, x % 1), (0, scale, y % 1)))
        balloon = cv2.warpAffine(self._balloon, placement, (100, 130))
        _overlay(frame, balloon, int(x), int(y))
        _overlay(frame, self._tower, _TOWER_X - self._tower.shape[1] // 2, 0)
        return frame


def _overlay(frame: np.ndarray, sprite: np.ndarray, x: int, y: int) -> None:
    """Sprites are BGRA, drawn on transparent black, so their colour is already premultiplied."""
    area = frame[y : y + sprite.shape[0], x : x + sprite.shape[1]]
    clear = cv2.cvtColor(255 - sprite[..., 3], cv2.COLOR_GRAY2BGR)
    area[:] = cv2.add(cv2.multiply(area, clear, scale=1 / 255), sprite[..., :3])


def _noise(rng: np.random.Generator, cells_wh: tuple[int, int], octaves: int) -> np.ndarray:
    """Fractal noise of about unit spread, the size of the scene."""
    total = np.zeros((HEIGHT, WIDTH), np.float32)
    for octave in range(octaves):
        cells = rng.standard_normal((cells_wh[1] << octave, cells_wh[0] << octave), np.float32)
        total += cv2.resize(cells, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) / 2**octave
    return total


def _backdrop() -> np.ndarray:
    rng = np.random.default_rng(4)
    rows, columns = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    sky = np.array(((104, 52, 30), (160, 104, 96), (150, 150, 232), (140, 208, 255)))
    scene = np.dstack([np.interp(rows, (0, 170, 310, 400), channel) for channel in sky.T])

    def tint(colour: tuple[float, ...] | np.ndarray, amount: np.ndarray) -> None:
        scene[:] += np.clip(amount, 0, 1)[..., None] * (colour - scene)

    from_sun = np.hypot(columns - 250, rows - 362)
    tint((175, 228, 255), 0.9 * np.exp(-from_sun / 110))
    tint((225, 248, 255), 30 - from_sun)
    tint((196, 190, 250), 0.3 * np.clip(_noise(rng, (4, 12), 5) - 0.4, 0, 1.5))
    near, far = np.array((58, 36, 28)), np.array((158, 124, 164))
    for depth, ridge_y in zip((1.0, 0.62, 0.3, 0.0), (385, 420, 455, 498), strict=True):
        below = rows - ridge_y - 16 * _noise(rng, (6, 1), 6)[HEIGHT // 2]
        tint(near + depth * (far - near), below)
        tint(far, 0.25 * depth * np.clip(below / 60, 0, 1))
    return np.clip(scene + rng.normal(0, 0.7, (HEIGHT, WIDTH, 1)), 0, 255).astype(np.uint8)


def _reduced(sprite: np.ndarray) -> np.ndarray:
    factor = 1 / _SMOOTHING
    return cv2.resize(sprite, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def _balloon() -> np.ndarray:
    width, height = (round(1.2 * _SMOOTHING * side) for side in _BALLOON_WH)
    down, across = np.meshgrid(np.linspace(0, 1, height), np.linspace(-1, 1, width), indexing="ij")
    dome = np.sqrt(np.clip(1 - (down / 0.35 - 1) ** 2, 0, 1))
    taper = 0.18 + 0.82 * np.cos(np.clip((down - 0.35) / 0.47, 0, 1) * np.pi / 2)
    side = across / np.maximum(np.where(down < 0.35, dome, taper), 1e-3)
    gore = (np.arcsin(np.clip(side, -1, 1)) / np.pi * 9 + 4.5).astype(int)
    colours = np.array(((58, 62, 226), (205, 236, 252), (40, 160, 250), (205, 236, 252)))[gore % 4]
    band = np.abs(down - 0.5 - 0.04 * np.sqrt(np.clip(1 - side**2, 0, 1))) < 0.045
    colours[band] = np.array(((120, 96, 16), (168, 150, 40)))[gore[band] % 2]
    light = 1.02 - 0.16 * (side + 0.45) ** 2 - 0.18 * down
    sprite = np.dstack([colours * np.clip(light, 0, 1)[..., None], np.full(down.shape, 255)])
    sprite[(np.abs(side) > 1) | (down > 0.82)] = 0
    sprite[(down > 0.82) & (np.abs(np.abs(across) - 0.13) < 0.015)] = (30, 40, 60, 255)
    sprite[(down > 0.91) & (np.abs(across) < 0.16)] = (40, 72, 116, 255)
    return _reduced(sprite.astype(np.uint8))


def _tower() -> np.ndarray:
    width, top = 170, 112
    rows, across = np.mgrid[: HEIGHT : 1 / _SMOOTHING, -width / 2 : width / 2 : 1 / _SMOOTHING]
    side = across / (46 + 0.055 * (rows - top))
    course = rows // 9
    along = np.arcsin(np.clip(side, -1, 1)) * 3.2 + course / 2
    stones = np.random.default_rng(1).uniform(0.86, 1.08, 997)
    shade = stones[(course * 31 + np.floor(along) * 7).astype(int) % len(stones)]
    shade *= np.where((rows % 9 < 1) | (along % 1 < 0.06), 0.8, 1) * (0.86 - 0.36 * side)
    sprite = np.dstack([*(np.abs(shade) * value for value in (84, 72, 92)), rows * 0 + 255])
    sprite[(np.abs(side) > 1) | (rows < top)] = 0
    roof = (rows < top + 4) & (np.abs(across) < 0.72 * (rows - 32))
    sprite[roof] = np.where(across[roof, None] < -8, (70, 48, 92, 255), (54, 34, 58, 255))
    for window_y in (150, 330, 430):
        arch = np.hypot(across, np.maximum(window_y - rows, 0)) < 7
        sprite[arch & (rows < window_y + 18)] = (110, 205, 255, 255)
    return _reduced(sprite.astype(np.uint8))
