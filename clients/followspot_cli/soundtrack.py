"""A video's sound, carried into its rendering."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import groupby

import av
from av.container import OutputContainer

from followspot_cli.console import warn
from followspot_client.sources import Recording
from followspot_client.sources.containers import continuous_packets

_RATE = 48_000
_LAYOUTS = {1: "mono", 6: "5.1"}  # by the count of channels; others become stereo
_AAC_FRAME_SAMPLES = 1024
_LEAD_IN_S = 1.0  # a decoder needs the packets just before those that are heard
_MAX_DRIFT_S = 0.02


class Soundtrack:
    """One audio stream from `start_s` on. Encoded anew as AAC, so it can be cut at any sample."""

    def __init__(
        self, video: Recording, index: int, start_s: float, output: OutputContainer
    ) -> None:
        self._input, self._output, self._start_s = video.open(), output, start_s
        self._heard = self._input.streams.audio[index]
        self._layout = _LAYOUTS.get(self._heard.codec_context.channels, "stereo")
        self._stream = output.add_stream("aac", _RATE, layout=self._layout)
        self._samples, self._frames = av.AudioFifo(), self._in_step()

    def write_until(self, time_s: float) -> None:
        """`time_s` is a time in the rendering."""
        due = round(time_s * _RATE)
        while self._samples.samples_written < due and (frame := next(self._frames, None)):
            frame.pts = None
            self._samples.write(frame)
        written = self._samples.samples_read
        if due > written and (frame := self._samples.read(due - written, partial=True)):
            frame.pts, frame.time_base = written, Fraction(1, _RATE)
            self._output.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._input:
            self._output.mux(self._stream.encode(None))

    def _in_step(self) -> Iterator[av.AudioFrame]:
        """Unbroken sound: FFmpeg cuts what precedes `first_pts`, and fills gaps with silence."""
        # A broadcast can change its layout, which a resampler cannot follow.
        for (rate, _, _), frames in groupby(
            self._decoded(), lambda frame: (frame.rate, frame.format.name, frame.layout.name)
        ):
            first_pts = round(self._samples.samples_written / _RATE * rate)
            options = {
                "async": "1",
                "first_pts": str(first_pts),
                "min_hard_comp": str(_MAX_DRIFT_S),
            }
            resampler = av.AudioResampler("fltp", self._layout, _RATE, _AAC_FRAME_SAMPLES, options)
            for frame in frames:
                yield from resampler.resample(frame)
            yield from resampler.resample(None)

    def _decoded(self) -> Iterator[av.AudioFrame]:
        """With times that count from the rendering's start."""
        start = round(self._start_s / float(self._heard.time_base or 1))
        with suppress(av.FFmpegError):  # the video's reader reports a file that breaks off
            for packet in continuous_packets(self._input, self._heard):
                if packet.pts is not None:
                    packet.pts -= start
                    if (packet.pts + (packet.duration or 0)) * packet.time_base < -_LEAD_IN_S:
                        continue
                with suppress(av.FFmpegError):  # a damaged packet becomes silence
                    yield from self._heard.decode(packet)


def soundtracks(video: Recording, start_s: float, output: OutputContainer) -> list[Soundtrack]:
    """Adds a stream to `output` for each of the video's."""
    with video.open() as container:
        decodable = [stream.codec_context is not None for stream in container.streams.audio]
    if not all(decodable):
        warn(f"a soundtrack of {video.name} is left out: its codec cannot be decoded")
    return [Soundtrack(video, index, start_s, output) for index, ok in enumerate(decodable) if ok]
