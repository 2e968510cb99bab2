"""A generated clip whose true boxes are known, and the browsers. Chromium takes it for a webcam."""

import math

import av
import cv2
import numpy as np

from followspot import Box
from tests.programs import find_program
from tests.scenes import backdrop, paste, texture

RATE_HZ = 30
QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
QUIET_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}


class Clip:
    """Two objects on circles, so that the clip loops without a jump."""

    def __init__(self, size_wh=(480, 270), count=240):
        self.size_wh = size_wh
        self.count = count
        self.side = size_wh[0] // 8

    def box(self, number, index):
        width, height = self.size_wh
        angle = math.tau * index / self.count
        x = width * (0.2 + 0.45 * number + 0.1 * math.cos(angle))
        y = height * (0.4 + 0.15 * math.sin(angle))
        return Box(round(x), round(y), self.side, self.side)

    def frames(self):
        background = backdrop(self.size_wh)
        for index in range(self.count):
            yield paste(paste(background, self.box(0, index), seed=2), self.box(1, index), seed=3)

    def locate(self, picture, number):
        """An object's true box in a picture of the clip, found without any tracker."""
        sprite = texture((self.side, self.side), 2 + number)
        _, _, corner, _ = cv2.minMaxLoc(cv2.matchTemplate(picture, sprite, cv2.TM_SQDIFF))
        return Box(*corner, self.side, self.side)

    def save(self, path, codec="libx264", quarter_turns=0):
        """`quarter_turns` stores the picture on its side, with a tag that turns it back."""
        with av.open(str(path), "w") as container:
            stream = container.add_stream(codec, rate=RATE_HZ)
            stream.width, stream.height = self.size_wh[:: -1 if quarter_turns % 2 else 1]
            if quarter_turns:
                stream.set_display_rotation(90 * quarter_turns)
            for frame in self.frames():
                stored = np.ascontiguousarray(np.rot90(frame, -quarter_turns))
                container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "bgr24")))
            container.mux(stream.encode())
        return path


def launch_with_camera(playwright, clip, folder):
    footage = clip.save(folder / "camera.y4m", "rawvideo")
    camera_flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={footage}",
    ]
    return playwright.chromium.launch(
        executable_path=find_program("chromium"), args=QUIET_FLAGS + camera_flags
    )


def launch_firefox(playwright, downloads):
    """A stock Firefox, through WebDriver BiDi. Its fake webcam cannot play a file."""
    program = find_program("firefox-esr", "firefox")
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=program,
        downloads_path=downloads,
        firefox_user_prefs=QUIET_PREFERENCES,
    )
