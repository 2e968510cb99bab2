"""H.264 and H.265 streams, one access unit at a time."""

from fractions import Fraction

import av

from followspot_protocol import Encoding, FrameHeader
from tests.programs import on_its_own_thread

_ENCODERS = {Encoding.H264: "libx264", Encoding.H265: "libx265"}
_STEADY = {
    Encoding.H264: {"sc_threshold": 0},
    Encoding.H265: {"x265-params": "log-level=none:scenecut=0:pools=none:frame-threads=1"},
}


@on_its_own_thread
def encode_units(frames, encoding=Encoding.H264, pixel_format="yuv420p", **options):
    """As a camera's: no B-frames, and a key frame every `g` frames."""
    encoder = av.CodecContext.create(_ENCODERS[encoding], "w")
    encoder.height, encoder.width = frames[0].shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = pixel_format, Fraction(1, 30), 1
    given = {"preset": "veryfast", "tune": "zerolatency", "g": 8} | _STEADY[encoding] | options
    encoder.options = {name: str(value) for name, value in given.items() if value is not None}
    packets = []
    for number, pixels in enumerate(frames):
        frame = av.VideoFrame.from_ndarray(pixels, "bgr24")
        frame.pts = number
        packets += encoder.encode(frame)
    return [bytes(packet) for packet in packets + encoder.encode(None)]


def decode_units(units, encoding=Encoding.H264):
    decoder = av.CodecContext.create("h264" if encoding is Encoding.H264 else "hevc", "r")
    decoder.thread_count = 1
    frames = [frame for unit in units for frame in decoder.decode(av.Packet(bytes(unit)))]
    return [frame.to_ndarray(format="bgr24", interpolation="BICUBIC") for frame in frames]


def framed(units, encoding=Encoding.H264, numbered=False):
    return [
        FrameHeader(number if numbered else None, encoding=encoding).pack() + unit
        for number, unit in enumerate(units)
    ]
