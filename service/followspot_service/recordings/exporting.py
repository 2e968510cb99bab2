"""One export, whose bytes leave as they are written."""

import io
import os
from collections.abc import Callable
from typing import IO, cast

from followspot import Box, Status
from followspot.exports import EXPORTS, ExportFrame, ExportTarget
from followspot.keyframes import Origin, Point
from followspot_protocol import ErrorCode, ProtocolError
from followspot_protocol.recordings import BeginExport, ExportedFrame, ExportedTarget

_ROW_BYTES = 600
"""At most, for a frame or a box in a format that holds them until its end, and then as text."""
_MAX_BLANK_LINES = 2**20
"""OTB has one for each frame that is passed over."""


class _Outflow(io.BytesIO):
    """Counts positions from the file's start, as a zip archive's writer needs."""

    _taken_bytes = 0

    def tell(self) -> int:
        return self._taken_bytes + super().tell()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        super().seek(offset - self._taken_bytes * (whence == os.SEEK_SET), whence)
        return self.tell()

    def take(self) -> bytes:
        data = self.getvalue()
        self._taken_bytes += len(data)
        self.truncate(super().seek(0))
        return data


class Exporting:
    def __init__(self, request: BeginExport) -> None:
        if request.format not in EXPORTS:
            raise ProtocolError(ErrorCode.BAD_REQUEST, f"format is one of {', '.join(EXPORTS)}")
        self._outflow, self._frame_count = _Outflow(), request.frame_count
        self.writer = EXPORTS[request.format](cast(IO[bytes], self._outflow), request.labelled)
        self.holds_images = request.format == "yolo"
        self._fills_gaps = request.format == "otb"
        self._rows = self._frames = self._next_frame = 0

    @property
    def size_bytes(self) -> int:
        return _ROW_BYTES * self._rows + 3 * self._outflow.getbuffer().nbytes

    def write(self, frame: ExportedFrame, image: Callable[[], bytes] | None) -> None:
        if frame.frame < self._next_frame:
            raise ProtocolError(ErrorCode.BAD_REQUEST, "an export's frames come in order")
        if self._fills_gaps and frame.frame - self._frames > _MAX_BLANK_LINES:
            message = f"OTB would need over {_MAX_BLANK_LINES:,} lines with no box: choose CSV"
            raise ProtocolError(ErrorCode.TOO_LARGE, message)
        targets = [_export_target(frame.frame, target) for target in frame.targets]
        self.writer.write(ExportFrame(frame.frame, frame.timestamp_s, frame.size, targets, image))
        self._rows, self._next_frame = self._rows + 1 + len(targets), frame.frame + 1
        self._frames += 1

    def take(self, last: bool) -> bytes:
        if last:
            self.writer.close(self._frame_count)
        return self._outflow.take()


def _export_target(frame: int, target: ExportedTarget) -> ExportTarget:
    box, status, origin = target.box and Box(*target.box), Status(target.status), target.origin
    point = Point(frame, box, target.score, status, Origin(origin), target.velocity)
    return ExportTarget(target.id, target.label, point)
