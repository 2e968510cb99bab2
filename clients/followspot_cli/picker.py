"""A one-off page on which a person draws the boxes that were not given."""

import queue
import secrets
import threading
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import Field, TypeAdapter

from followspot_cli.console import CommandError, open_browser, stderr
from followspot_cli.job import BoxValues
from followspot_client.images import to_display
from followspot_web import STATIC_DIR

_BOXES: TypeAdapter[list[BoxValues]] = TypeAdapter(Annotated[list[BoxValues], Field(min_length=1)])
_MAX_BODY_BYTES = 2**16
_MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".jpg": "image/jpeg",
}


def pick_boxes(pixels: np.ndarray) -> list[BoxValues]:
    # The secret path keeps the picture from other users of this machine, and from other pages.
    root = f"/{secrets.token_urlsafe(16)}/"
    page = Path(__file__).with_name("picker.html")
    paths = (page, *(path for path in STATIC_DIR.iterdir() if path.suffix in _MEDIA_TYPES))
    files = {root + path.name: path.read_bytes() for path in paths}
    files[root + "frame.jpg"] = cv2.imencode(".jpg", to_display(pixels))[1].tobytes()
    answers: queue.SimpleQueue[list[BoxValues]] = queue.SimpleQueue()
    handler = partial(_Handler, files, root + "boxes", answers)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}{root}{page.name}"
        if not open_browser(url) and not stderr.is_terminal:
            raise CommandError("there is no browser to draw a box in: give --box X,Y,W,H")
        stderr.print(f"Draw the boxes at {url}")
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            boxes = answers.get()
        finally:
            server.shutdown()
    stderr.print("Next time:", *(f"--box {x:g},{y:g},{w:g},{h:g}" for x, y, w, h in boxes))
    return boxes


class _Handler(BaseHTTPRequestHandler):
    def __init__(
        self,
        files: dict[str, bytes],
        answer_path: str,
        answers: "queue.SimpleQueue[list[BoxValues]]",
        *connection: Any,
    ) -> None:
        self._files, self._answer_path, self._answers = files, answer_path, answers
        super().__init__(*connection)

    def do_GET(self) -> None:
        if self.path not in self._files:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", _MEDIA_TYPES[Path(self.path).suffix])
        self.end_headers()
        self.wfile.write(self._files[self.path])

    def do_POST(self) -> None:
        if self.path != self._answer_path:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        try:
            length = min(abs(int(self.headers.get("Content-Length", 0))), _MAX_BODY_BYTES)
            boxes = _BOXES.validate_json(self.rfile.read(length))
        except ValueError:
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()
        self._answers.put(boxes)

    def log_message(self, format: str, *args: Any) -> None:
        """Silent: the terminal is the command's."""
