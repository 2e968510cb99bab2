"""A caller's video file, kept where nothing else can reach it and nothing is left behind."""

import hashlib
import io
import os
import shutil
import tempfile
from typing import IO, Any

from av.container import InputContainer

from followspot_client.errors import SourceError
from followspot_client.sources import Recording
from followspot_protocol import ErrorCode, ProtocolError

_CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,dv,ivf,nut,h264,hevc,gif,yuv4mpegpipe"
)
"""Only those that hold their own frames: a playlist would name other files and addresses."""
_ON_DISK = "/var/tmp"
"""/tmp is often memory, which no budget would count."""


class Upload:
    """The file has no name, so it goes when it is closed or the worker dies."""

    def __init__(self, size_bytes: int) -> None:
        use_disk = "TMPDIR" not in os.environ and os.access(_ON_DISK, os.W_OK)
        folder = _ON_DISK if use_disk else tempfile.gettempdir()
        if size_bytes > shutil.disk_usage(folder).free:
            raise _disk_full()
        self.size_bytes, self.received_bytes = size_bytes, 0
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._hash = hashlib.sha256()

    @property
    def sha256(self) -> str | None:
        """None until the file is whole."""
        return self._hash.hexdigest() if self.received_bytes == self.size_bytes else None

    def append(self, piece: memoryview) -> None:
        if self.received_bytes + len(piece) > self.size_bytes:
            message = f"the file goes on past the {self.size_bytes:,} bytes that were announced"
            raise ProtocolError(ErrorCode.BAD_REQUEST, message)
        try:
            self._file.seek(self.received_bytes)
            self._file.write(piece)
            self._file.flush()
        except OSError:
            raise _disk_full() from None
        self._hash.update(piece)
        self.received_bytes += len(piece)

    def reader(self) -> io.RawIOBase:
        return _Reader(self._file)

    def close(self) -> None:
        self._file.close()


def _disk_full() -> ProtocolError:
    return ProtocolError(ErrorCode.TOO_LARGE, "the server's disk has no room for this video")


class _Reader(io.RawIOBase):
    """A position of its own in a file that several decoders read in turn."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(self._position)
        try:
            self._position = self._file.seek(offset, whence)
        except (OSError, ValueError):  # a damaged index; FFmpeg expects a number, not an exception
            return -1
        return self._position

    def read(self, size: int = -1) -> bytes:
        self._file.seek(self._position)
        data = self._file.read(size)
        self._position += len(data)
        return data


class UploadedVideo(Recording):
    name = "the file"
    threads = 1

    def __init__(self, upload: Upload, max_pixels: int) -> None:
        self._upload, self._max_pixels = upload, max_pixels
        try:
            self.measure()
        except SourceError as error:  # FFmpeg's word for a format that is not listed says little
            raise SourceError(f"{error}. MP4, MOV, Matroska, WebM and AVI will do") from None

    def open(self) -> InputContainer:
        limit: dict[str, Any] = {"max_pixels": str(self._max_pixels)}
        confined = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
        container = self.open_checked(self._upload.reader(), options=confined | limit)
        container.streams.video[0].codec_context.options = limit
        return container
