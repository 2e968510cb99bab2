"""A camera that serves JPEGs as one multipart HTTP response."""

import math
from collections.abc import Generator
from http.client import HTTPException, HTTPResponse, parse_headers
from urllib import request
from urllib.error import URLError
from urllib.parse import unquote, urlsplit

from followspot_client.errors import SourceError
from followspot_client.sources.address import public_name
from followspot_client.sources.base import SourceFrame
from followspot_client.sources.live import SILENCE_TIMEOUT_S, LiveSource

_MAX_PART_BYTES = 64 * 2**20


class MjpegCamera(LiveSource):
    """Frames take their time from the parts' `X-Timestamp` header, or else from their arrival."""

    def __init__(self, address: str) -> None:
        self.name = public_name(address)
        self._address = address

    def connect(self) -> Generator[SourceFrame, None, None]:
        try:
            with self._request() as response:
                boundary = response.headers.get_boundary()
                if not boundary:
                    raise SourceError(
                        f"{self.name} serves {response.headers.get_content_type()}, not MJPEG: "
                        "give the address of the camera's stream"
                    )
                yield from self._parts(response, boundary.strip("-").encode())
        except (HTTPException, ValueError):  # their text may quote the address
            raise SourceError(f"cannot read {self.name}: bad address or broken stream") from None
        except OSError as error:
            reason = error.reason if isinstance(error, URLError) else error
            raise SourceError(f"cannot read {self.name}: {reason}") from None

    def _request(self) -> HTTPResponse:
        # urllib, because httpx logs each address, and its query may hold a password.
        parts = urlsplit(self._address)
        address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        passwords = request.HTTPPasswordMgrWithDefaultRealm()
        if parts.username is not None:
            user, password = unquote(parts.username), unquote(parts.password or "")
            passwords.add_password(None, address, user, password)
        opener = request.build_opener(
            request.HTTPDigestAuthHandler(passwords), request.HTTPBasicAuthHandler(passwords)
        )
        return opener.open(address, timeout=SILENCE_TIMEOUT_S)

    def _parts(self, stream: HTTPResponse, boundary: bytes) -> Generator[SourceFrame, None, None]:
        body = self._read_to_boundary(stream, boundary)
        while body is not None:
            headers = parse_headers(stream)
            timestamp_s = _seconds(headers.get("X-Timestamp", ""))
            if length := min(abs(int(headers.get("Content-Length", 0))), _MAX_PART_BYTES):
                if len(body := stream.read(length)) < length:
                    return
                yield SourceFrame.of_image(0, timestamp_s, body)
                body = self._read_to_boundary(stream, boundary)
            elif body := self._read_to_boundary(stream, boundary):
                yield SourceFrame.of_image(0, timestamp_s, body.removesuffix(b"\r\n"))

    def _read_to_boundary(self, stream: HTTPResponse, boundary: bytes) -> bytes | None:
        """What precedes the next boundary line, or None if the stream ends first."""
        body = bytearray()
        while len(body) < _MAX_PART_BYTES and (line := stream.readline(_MAX_PART_BYTES)):
            if line.strip(b"-\r\n ") == boundary:  # cameras disagree on the dashes
                return bytes(body)
            body += line
        return None


def _seconds(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
