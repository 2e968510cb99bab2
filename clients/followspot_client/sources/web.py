"""What an HTTP address turns out to be."""

import shutil
import tempfile
import weakref
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import httpx
from av.container import InputContainer

from followspot_client.errors import SourceError
from followspot_client.sources.address import public_name
from followspot_client.sources.ahead import in_daemon_thread
from followspot_client.sources.base import Source
from followspot_client.sources.containers import network_options
from followspot_client.sources.live import SILENCE_TIMEOUT_S, THREAD_NAME
from followspot_client.sources.mjpeg import MjpegCamera
from followspot_client.sources.network import NetworkStream
from followspot_client.sources.video import Recording

_NOT_VIDEO = ("multipart/", "text/html", "image/")


class RemoteVideo(Recording):
    """A file on a web server. `download` is its content, if the server cannot give parts of it."""

    def __init__(self, address: str, download: httpx.Response | None = None) -> None:
        self.name, self._address = public_name(address), address
        self._arguments: dict[str, Any] = {}
        if download is None:
            self._arguments = {"options": network_options(address), "timeout": SILENCE_TIMEOUT_S}
        else:
            folder = tempfile.mkdtemp(prefix="followspot-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            with Path(folder, "video").open("wb") as copy:
                copy.writelines(download.iter_bytes())
            self._address = copy.name
        self.measure()

    def open(self) -> InputContainer:
        return self.open_checked(self._address, **self._arguments)


def open_web_source(address: str) -> Source:
    """It asks from a camera's thread, whose requests are not logged."""
    return in_daemon_thread(partial(_source_at, address), THREAD_NAME).result()


def _source_at(address: str) -> Source:
    """An address that does not answer counts as a camera's, which fails only once it is read."""
    camera = MjpegCamera(address)
    with ExitStack() as connection:
        try:
            response = connection.enter_context(camera.respond())
        except SourceError:
            return camera
        headers = response.headers
        kind = headers.get("Content-Type", "").lower()
        if not response.is_success or kind.startswith(_NOT_VIDEO) or "boundary=" in kind:
            camera.start_with(response, connection.pop_all())
            return camera
        is_playlist = "mpegurl" in kind
        if "Content-Length" not in headers and not is_playlist:
            return NetworkStream(address)
        if headers.get("Accept-Ranges") != "bytes" and not is_playlist:
            return RemoteVideo(address, response)
    video = RemoteVideo(address)
    return NetworkStream(address) if is_playlist and not video.frame_count else video
