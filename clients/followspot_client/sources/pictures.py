"""FFmpeg's frames as a source gives them."""

import os
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from followspot_client.errors import SourceError
from followspot_client.sources.base import Display
from followspot_protocol import video
from followspot_protocol.annexb import VideoError

# One core is left to whatever takes the frames: on two cores, that makes `track` a fifth faster.
THREADS = min(max((os.cpu_count() or 1) - 1, 1), 8)


def upright_pixels(
    frame: av.VideoFrame, reformatter: VideoReformatter, name: str, threads: int = THREADS
) -> np.ndarray:
    """`name` is for messages."""
    try:
        return video.upright_pixels(frame, reformatter, threads)
    except VideoError as error:
        raise SourceError(f"cannot read {name}: {error}") from None


def display_of(frame: av.VideoFrame, stream: av.VideoStream) -> Display:
    stated = stream.sample_aspect_ratio
    aspect = Fraction(stated.numerator, stated.denominator) if stated else Fraction(1)
    transposed, _, _ = video.orientation(frame)
    return Display(1 / aspect if transposed else aspect, frame.color_primaries, frame.color_trc)
