"""In the front: the disk that all uploaded videos share."""

from collections.abc import Iterator
from contextlib import contextmanager

from followspot_protocol import ErrorCode, ProtocolError


class DiskRoom:
    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes, self.used_bytes = limit_bytes, 0

    @contextmanager
    def reserved(self, size_bytes: int) -> Iterator[None]:
        if size_bytes > self._limit_bytes:
            message = (
                f"this server takes videos of up to {self._limit_bytes / 1e6:,.0f} MB: "
                "see FOLLOWSPOT_MAX_VIDEO_BYTES"
            )
            raise ProtocolError(ErrorCode.TOO_LARGE, message)
        if self.used_bytes + size_bytes > self._limit_bytes:
            raise ProtocolError(ErrorCode.OVER_CAPACITY, "other videos fill the server's disk")
        self.used_bytes += size_bytes
        try:
            yield
        finally:
            self.used_bytes -= size_bytes
