"""A camera that serves JPEGs as one multipart HTTP response."""

import io
import logging
import math
import re
import ssl
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPException, parse_headers
from typing import Any

import httpx

from followspot_client.errors import SourceError
from followspot_client.sources.address import public_name
from followspot_client.sources.base import SourceFrame
from followspot_client.sources.live import SILENCE_TIMEOUT_S, THREAD_NAME, LiveSource

_MAX_PART_BYTES = 64 * 2**20
_FRESH_S = 2.0
_ANY_BOUNDARY = re.compile(rb"--[ -~]{1,200}\r?\n")
_AROUND_BOUNDARY = b"-\r\n "  # cameras disagree on the dashes

# httpx logs each address, and a camera's may hold a password in its path or query.
logging.getLogger("httpx").addFilter(lambda record: record.threadName != THREAD_NAME)


class MjpegCamera(LiveSource):
    """Frames take their time from the parts' `X-Timestamp` header, or else from their arrival."""

    def __init__(self, address: str) -> None:
        self.name = public_name(address)
        self._address = address
        self._opened: tuple[httpx.Response | None, ExitStack, float] = None, ExitStack(), 0.0

    def start_with(self, response: httpx.Response, connection: ExitStack) -> None:
        """Some cameras serve only one connection, so one that is open already is not wasted."""
        self._opened = response, connection, time.monotonic()

    def connect(self) -> Generator[SourceFrame, None, None]:
        (response, connection, opened_at), self._opened = self._opened, (None, ExitStack(), 0.0)
        with connection:
            if response is None or time.monotonic() - opened_at > _FRESH_S:
                connection.close()
                response = connection.enter_context(self.respond())
            boundary = self._stated_boundary(response)
            yield from _parts(io.BufferedReader(_Body(response)), boundary)

    @contextmanager
    def respond(self) -> Iterator[httpx.Response]:
        """The camera's answer, after any login. Every fault becomes a `SourceError`."""
        try:
            with (
                httpx.Client(
                    headers={"Accept-Encoding": "identity"},
                    timeout=SILENCE_TIMEOUT_S,
                    follow_redirects=True,
                    verify=ssl.create_default_context(),  # the system's, where a camera's CA is put
                ) as client,
                closing(self._request(client)) as response,
            ):
                yield response
        except (httpx.NetworkError, httpx.TimeoutException) as error:
            raise SourceError(f"cannot read {self.name}: {error}") from None
        except (httpx.HTTPError, httpx.InvalidURL, HTTPException, ValueError):
            # Their text may quote the address.
            raise SourceError(f"cannot read {self.name}: bad address or broken stream") from None

    def _request(self, client: httpx.Client) -> httpx.Response:
        """The login is sent only in the form that the camera asks for, and only to its host."""
        url = httpx.URL(self._address)
        request = client.build_request("GET", url.copy_with(userinfo=b""))
        response = client.send(request, stream=True)
        if response.status_code != 401 or not url.userinfo or response.url.host != url.host:
            return response
        response.close()
        challenges = response.headers.get_list("WWW-Authenticate")
        digest = any(challenge.lower().startswith("digest ") for challenge in challenges)
        login = (httpx.DigestAuth if digest else httpx.BasicAuth)(url.username, url.password)
        try:
            return client.send(response.request, stream=True, auth=login)
        except (KeyError, NotImplementedError):  # how httpx meets a Digest that it lacks
            raise SourceError(
                f"{self.name} asks for an unknown kind of Digest login: choose MD5 or SHA-256"
            ) from None

    def _stated_boundary(self, response: httpx.Response) -> bytes:
        if not response.is_success:
            reason = httpx.codes.get_reason_phrase(response.status_code)
            raise SourceError(f"cannot read {self.name}: HTTP {response.status_code} {reason}")
        content_type = response.headers.get("Content-Type", "")
        headers = parse_headers(io.BytesIO(f"Content-Type: {content_type}".encode()))
        boundary = headers.get_boundary("")
        if not boundary and headers.get_content_maintype() != "multipart":
            raise SourceError(
                f"{self.name} serves {headers.get_content_type()}, not MJPEG: "
                "give the address of the camera's stream"
            )
        return boundary.encode().strip(_AROUND_BOUNDARY)


class _Body(io.RawIOBase):
    """A response as a file, which gives its bytes as they arrive."""

    def __init__(self, response: httpx.Response) -> None:
        self._chunks, self._rest = response.iter_bytes(), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._rest or next(self._chunks, b"")
        size = min(len(chunk), len(buffer))
        buffer[:size], self._rest = chunk[:size], chunk[size:]
        return size


def _parts(stream: io.BufferedReader, stated: bytes) -> Generator[SourceFrame, None, None]:
    boundary = _first_boundary(stream, stated)
    while boundary is not None:
        headers = parse_headers(stream)
        timestamp_s = _seconds(headers.get("X-Timestamp", ""))
        if length := min(abs(int(headers.get("Content-Length", 0))), _MAX_PART_BYTES):
            if len(image := stream.read(length)) < length:
                return
            yield SourceFrame.of_image(0, timestamp_s, image)
        if (rest := _read_to_boundary(stream, boundary)) is None:
            return
        if rest and not length:
            yield SourceFrame.of_image(0, timestamp_s, rest.removesuffix(b"\r\n"))


def _first_boundary(stream: io.BufferedReader, stated: bytes) -> bytes | None:
    """The boundary that the stream uses, which need not be the one that its header states."""
    for line in _lines(stream):
        boundary = line.strip(_AROUND_BOUNDARY)
        if boundary and (boundary == stated or _ANY_BOUNDARY.fullmatch(line)):
            return boundary
    return None


def _read_to_boundary(stream: io.BufferedReader, boundary: bytes) -> bytes | None:
    """What precedes the next boundary line, or None if the stream ends first."""
    body = bytearray()
    for line in _lines(stream):
        if line.strip(_AROUND_BOUNDARY) == boundary:
            return bytes(body)
        body += line
    return None


def _lines(stream: io.BufferedReader) -> Iterator[bytes]:
    """As many as a part may hold."""
    room = _MAX_PART_BYTES
    while room and (line := stream.readline(room)):
        room -= len(line)
        yield line


def _seconds(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
