"""An uploaded video's frames, under the numbers that the command gives them."""

from collections.abc import Iterator
from time import perf_counter

from followspot_client.errors import SourceError, TruncatedSourceError
from followspot_client.sources import Reel, SeekableVideo, SourceFrame
from followspot_client.sources.video import Decoded
from followspot_protocol import ErrorCode, ProtocolError
from followspot_protocol.recordings import FrameFields
from followspot_protocol.video import orientation
from followspot_service.recordings.readers import KEPT_READERS, Readers
from followspot_service.recordings.upload import Upload, UploadedVideo
from followspot_service.sessions.steps import Steps

_DECODER_BYTES_A_PIXEL = 30
"""A dozen pictures, with their motion vectors. What a rare stream takes beyond is measured."""
_INDEX_BYTES_A_FRAME = 300
_KEPT_FRAMES, _KEPT_BEFORE_A_PICTURE = 160, 64


class Footage:
    """Attributes:
    timestamps_s: of the frames that have been scanned.
    warning: what the scan found wrong with the file's end.
    """

    def __init__(self, upload: Upload, max_pixels: int, kept_bytes: int) -> None:
        recording = UploadedVideo(upload, max_pixels)
        with recording.open() as container:
            decoder = container.streams.video[0].codec_context
            self._pixels = decoder.width * decoder.height
        if self._pixels > max_pixels:
            raise ProtocolError(ErrorCode.TOO_LARGE, f"a frame is limited to {max_pixels:,} pixels")
        self._kept_bytes = min(_KEPT_FRAMES * 3 * self._pixels, kept_bytes)
        video = SeekableVideo(recording)
        self._scan: Iterator[Decoded] | None = video.scan()
        self.timestamps_s, self.expected_count = video.timestamps_s, recording.frame_count
        self.size_wh, self.pixel_aspect = (0, 0), 1.0
        self.warning: str | None = None
        self._readers = Readers(video)
        self._reel = Reel(self._readers, self._kept_bytes)
        self._last_shown = -1

    @property
    def is_scanned(self) -> bool:
        return self._scan is None

    @property
    def first_frame(self) -> int:
        return next(iter(self.timestamps_s))

    @property
    def last_frame(self) -> int:
        """So far."""
        return next(reversed(self.timestamps_s))

    @property
    def size_bytes(self) -> int:
        decoders = (KEPT_READERS + (not self.is_scanned)) * _DECODER_BYTES_A_PIXEL * self._pixels
        return decoders + self._kept_bytes + _INDEX_BYTES_A_FRAME * len(self.timestamps_s)

    def scan(self, until: float) -> Steps[list[FrameFields]]:
        """The next frames, of which there is one at least unless the file has ended."""
        found: list[FrameFields] = []
        while self._scan and (not found or perf_counter() < until):
            try:
                found.append(self._noted(next(self._scan)))
            except StopIteration:
                self._scan = None
            except TruncatedSourceError as error:
                self._scan, self.warning = None, str(error)
            yield None
        if not self.timestamps_s:
            raise SourceError("the file holds no frame that can be read")
        return found

    def check_has(self, number: int) -> None:
        if number not in self.timestamps_s:
            cause = "is not in the video" if self.is_scanned else "has not been scanned"
            raise ProtocolError(ErrorCode.FRAME_UNAVAILABLE, f"frame {number} {cause}")

    def picture(self, number: int) -> Steps[SourceFrame]:
        """A jump keeps the frames that it passes last, for a step back or a correction."""
        self.check_has(number)
        is_next, self._last_shown = number == self._last_shown + 1, number
        earliest = max(number - _KEPT_BEFORE_A_PICTURE, self._readers.entry_before(number))
        return (yield from self.first_between(number, number if is_next else earliest))

    def first_between(self, first: int, last: int | None) -> Steps[SourceFrame]:
        """Backwards if `last` is less. The scan must have found one."""
        for frame in self._reel.between(first, last):
            if frame:
                return frame
            yield None
        raise SourceError(f"frame {first} cannot be read again")

    def _noted(self, decoded: Decoded) -> FrameFields:
        frame = decoded.frame
        size_wh = (
            (frame.height, frame.width) if orientation(frame)[0] else (frame.width, frame.height)
        )
        if not any(self.size_wh):
            self.size_wh, self.pixel_aspect = size_wh, float(decoded.display.pixel_aspect)
        if frame.key_frame:
            self._readers.entries.append(decoded.number)
        self._pixels = max(self._pixels, frame.width * frame.height)
        return FrameFields(frame=decoded.number, timestamp_s=decoded.time_s, size=size_wh)
