"""What one socket has at its worker, and the answer to each of its messages."""

import gc
from functools import partial
from importlib.metadata import version
from time import perf_counter

from pydantic import BaseModel

from followspot import DEFAULT_TRACKER, Box, check_box
from followspot.keyframes import Keyframe, Point, Stretch
from followspot.keyframes.files import read_keyframes
from followspot_client.errors import SourceError
from followspot_client.images import to_jpeg
from followspot_protocol import ErrorCode, ProtocolError, recordings
from followspot_service.capacity import return_free_memory
from followspot_service.recordings.exporting import Exporting
from followspot_service.recordings.footage import Footage
from followspot_service.recordings.passes import Passes
from followspot_service.recordings.upload import Upload
from followspot_service.sessions.session import Surroundings
from followspot_service.sessions.steps import Borrow, Keep, Steps

_REPLY_AFTER_S = 0.025
"""Long work answers this often, so that a picture that is asked for meanwhile comes soon."""
_PICTURE_QUALITY = 88
_HEADROOM_BYTES = 16 * 2**20
"""More than one step adds: a new tracker, or a frame's image in an export."""
_PARSED_BYTES_A_BYTE = 20
_REPLY_BYTES_A_POINT = 2500
_VERSION = version("followspot")


class Workspace:
    """Attributes:
    size_bytes: the memory that the budget has granted it.
    """

    def __init__(self, around: Surroundings, file_bytes: int | None, kept_bytes: int) -> None:
        self._around, self._kept_bytes = around, kept_bytes
        self._upload = None if file_bytes is None else Upload(file_bytes)
        self._footage: Footage | None = None
        self._passes: Passes | None = None
        self._export: Exporting | None = None
        self.size_bytes = 0

    def close(self) -> None:
        self._footage = self._passes = self._export = None
        if self._upload:
            gc.collect()  # decoders, while their file is still open
            self._upload.close()
            return_free_memory()

    def answer(self, message: memoryview, is_text: bool) -> Steps[str | memoryview]:
        """JSON, or the bytes of a picture or an export."""
        try:
            yield from self._claim_memory()
            reply = (yield from self._perform(message)) if is_text else self._receive(message)
        except SourceError as error:
            raise ProtocolError(ErrorCode.BAD_VIDEO, str(error)) from None
        return memoryview(reply) if isinstance(reply, bytes) else reply.model_dump_json()

    def _perform(self, text: memoryview) -> Steps[BaseModel | bytes]:
        yield Borrow(_PARSED_BYTES_A_BYTE * len(text))
        until = perf_counter() + _REPLY_AFTER_S
        match request := recordings.parse_recording_request(bytes(text)):
            case recordings.Scan():
                return (yield from self._scan(until))
            case recordings.GetPicture(frame=number):
                frame = yield from self._scanned().picture(number)
                return to_jpeg(frame.pixels, _PICTURE_QUALITY)
            case recordings.TrackStretch():
                return (yield from self._track(request, until))
            case recordings.ReadKeyframes():
                return self._read_keyframes(request.file)
            case recordings.BeginExport():
                self._export = Exporting(request)
                writer = self._export.writer
                return recordings.ExportReply(suffix=writer.suffix, media_type=writer.media_type)
            case recordings.WriteFrames():
                return (yield from self._write(request))
        raise _out_of_turn("a video is opened once, as the first message to /recordings")

    def _claim_memory(self) -> Steps[None]:
        parts = self._footage, self._passes, self._export
        needed = sum(part.size_bytes for part in parts if part) + _HEADROOM_BYTES
        if not needed <= self.size_bytes <= needed + _HEADROOM_BYTES:
            yield Keep(granted := needed + _HEADROOM_BYTES // 4)
            self.size_bytes = granted

    def _receive(self, piece: memoryview) -> recordings.ReceivedReply:
        if not (upload := self._upload):
            raise _out_of_turn("this socket takes no file")
        upload.append(piece)
        return recordings.ReceivedReply(size_bytes=upload.received_bytes, sha256=upload.sha256)

    def _scan(self, until: float) -> Steps[recordings.FramesReply]:
        if not (self._upload and self._upload.sha256):
            raise _out_of_turn("send the whole file before a scan")
        if not self._footage:
            self._footage = Footage(self._upload, self._around.limits.max_pixels, self._kept_bytes)
            self._passes = Passes(self._footage, self._around.weights)
            yield from self._claim_memory()
        footage = self._footage
        return recordings.FramesReply(
            frames=(yield from footage.scan(until)),
            done=footage.is_scanned,
            expected_count=footage.expected_count,
            pixel_aspect=footage.pixel_aspect,
            warning=footage.warning,
            version=_VERSION,
        )

    def _scanned(self) -> Footage:
        if not (self._footage and self._footage.timestamps_s):
            raise _out_of_turn("scan the video first")
        return self._footage

    def _track(
        self, request: recordings.TrackStretch, until: float
    ) -> Steps[recordings.PointsReply]:
        before, after = (self._keyframe(end) for end in (request.before, request.after))
        if not (before or after) or (before and after and before.frame >= after.frame):
            raise _out_of_turn("a stretch needs a keyframe, and `before` must come before `after`")
        assert self._passes
        stretch, tracker = Stretch(before, after), request.tracker or DEFAULT_TRACKER
        points, done = yield from self._passes.advance(tracker, stretch, request.received, until)
        yield Borrow(_REPLY_BYTES_A_POINT * len(points))
        return recordings.PointsReply(points=[*map(_on_the_wire, points)], done=done)

    def _keyframe(self, fields: recordings.KeyframeFields | None) -> Keyframe | None:
        if not fields:
            return None
        self._scanned().check_has(fields.frame)
        if fields.box:
            check_box(fields.box)
        return Keyframe(fields.frame, fields.box and Box(*fields.box))

    def _read_keyframes(self, file: bytes) -> recordings.KeyframesReply:
        footage = self._scanned()
        try:
            content = read_keyframes(file, footage.size_wh)
        except ValueError as error:
            raise ProtocolError(ErrorCode.BAD_REQUEST, str(error)) from None
        if len(content.keyframes) > (limit := self._around.limits.max_targets):
            raise ProtocolError(ErrorCode.TOO_MANY_TARGETS, f"a video may have {limit} targets")
        targets = []
        for key, keyframes in content.keyframes.items():
            for keyframe in keyframes:
                footage.check_has(keyframe.frame)
            fields = [recordings.KeyframeFields(**keyframe._asdict()) for keyframe in keyframes]
            label = content.labels.get(key)
            targets.append(recordings.KeyframedTarget(id=key, label=label, keyframes=fields))
        return recordings.KeyframesReply(targets=targets, warnings=content.warnings)

    def _write(self, request: recordings.WriteFrames) -> Steps[bytes]:
        if not (export := self._export):
            raise _out_of_turn("begin an export first")
        try:
            for fields in request.frames:
                image = None
                if export.holds_images and self._footage:
                    image = partial(
                        to_jpeg, (yield from self._footage.picture(fields.frame)).pixels
                    )
                export.write(fields, image)
                yield from self._claim_memory()
                yield None
        except Exception:
            self._export = None  # a file with a hole must not pass for whole
            raise
        self._export = None if request.last else export
        return export.take(request.last)


def _on_the_wire(point: Point) -> recordings.TrackedPoint:
    fields = point._asdict()
    fields["velocity"] = fields.pop("velocity_xy")
    return recordings.TrackedPoint(**fields, doubtful=point.doubtful)


def _out_of_turn(advice: str) -> ProtocolError:
    return ProtocolError(ErrorCode.BAD_REQUEST, advice)
