"""Steer a pan-tilt camera to keep an object in the middle of its picture.

    python examples/pan_tilt.py [--url http://127.0.0.1:8000]

The camera is simulated. For a real one, replace `grab` and `turn` with calls to its driver.
"""

import argparse

import cv2
import numpy as np

from followspot_client import connect

VIEW_WH = np.array((320, 240))
INTERVAL_S = 1 / 30
PIXELS_PER_DEGREE = 8.0
MAX_DEGREES_PER_S = 60.0
PROPORTIONAL_PER_S, INTEGRAL_PER_S2 = 9.0, 25.0


class SimulatedCamera:
    """Looks at a wide scene, in which a ball travels further than one view can show."""

    def __init__(self) -> None:
        cells = np.random.default_rng(0).integers(60, 140, (40, 90, 3), np.uint8)
        self._scene = cv2.resize(cells, (1800, 800), interpolation=cv2.INTER_CUBIC)
        self._aim_xy = np.array((900.0, 400.0))
        self.time_s = 0.0

    @property
    def ball_xy(self) -> np.ndarray:
        """Where the ball is in the picture. The follower never reads this."""
        in_scene = (900, 400) + (450, 150) * np.sin(np.array((0.5, 0.8)) * self.time_s)
        return in_scene - self._aim_xy + VIEW_WH / 2

    def grab(self) -> np.ndarray:
        picture = cv2.getRectSubPix(self._scene, VIEW_WH.tolist(), self._aim_xy.tolist())
        centre = np.rint(self.ball_xy).astype(int).tolist()
        for radius, colour in ((22, (40, 60, 230)), (14, (240, 240, 240)), (7, (120, 60, 20))):
            cv2.circle(picture, centre, radius, colour, cv2.FILLED, cv2.LINE_AA)
        return picture

    def turn(self, pan_tilt_degrees_per_s: np.ndarray) -> None:
        """Runs the motors until the next frame."""
        speeds = np.clip(pan_tilt_degrees_per_s, -MAX_DEGREES_PER_S, MAX_DEGREES_PER_S)
        self._aim_xy += speeds * PIXELS_PER_DEGREE * INTERVAL_S
        self.time_s += INTERVAL_S


def follow(camera: SimulatedCamera, url: str, frames: int) -> None:
    speeds, summed_error = np.zeros(2), np.zeros(2)
    worst_px = 0.0
    with connect(url, box=(138, 98, 44, 44)) as session:
        for _ in range(frames):
            # One frame at a time: frames in flight would be delay inside the control loop.
            target = session.update(camera.grab(), camera.time_s).targets[0]
            x, y, w, h = target.box
            if target.status == "tracking":
                error_degrees = ((x + w / 2, y + h / 2) - VIEW_WH / 2) / PIXELS_PER_DEGREE
                summed_error += error_degrees * INTERVAL_S
                speeds = PROPORTIONAL_PER_S * error_degrees + INTEGRAL_PER_S2 * summed_error
            elif target.status == "lost":  # while it is only occluded, the camera coasts
                speeds, summed_error = np.zeros(2), np.zeros(2)
            worst_px = max(worst_px, float(np.hypot(*(camera.ball_xy - VIEW_WH / 2))))
            camera.turn(speeds)
    print(f"The ball stayed within {worst_px:.0f} pixels of the middle for {frames} frames.")


parser = argparse.ArgumentParser()
parser.add_argument("--url", default="http://127.0.0.1:8000")
parser.add_argument("--frames", type=int, default=240)
follow(SimulatedCamera(), **vars(parser.parse_args()))
