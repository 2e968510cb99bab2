"""Cameras on loopback that show a still scene, and can be restarted."""

import base64
import hashlib
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.request import parse_http_list, parse_keqv_list

import cv2
import numpy as np

from tests.client.media import encoded, write_video
from tests.programs import find_program, free_port, wait_until
from tests.scenes import moving_target

PASSWORD = "hunter2secret"
PICTURE = moving_target(1)[0][0]
JPEG = encoded(PICTURE)


def looping(video, *output):
    """The command that plays a video for ever, at its own pace and without encoding it again."""
    options = "-v quiet -nostdin -re -stream_loop -1 -i"
    return [find_program("ffmpeg"), *options.split(), video, "-c", "copy", *output]


class Camera:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()


class MjpegCamera(Camera):
    """Its clock runs at 1 s a frame, and restarts with each connection."""

    def __init__(self, with_lengths=True, digest=None, parameter="; boundary=--frame"):
        self.port, self.sent, self.streams = free_port(), 0, 0
        self.address = f"http://admin:{PASSWORD}@127.0.0.1:{self.port}/video"
        self._with_lengths, self._digest, self._parameter = with_lengths, digest, parameter

    def start(self):
        camera, self._stopped = self, threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(ConnectionError):
                    camera._answer(self)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()

    def stop(self):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def _knows(self, authorization, path):
        """By RFC 7617 and RFC 7616."""
        scheme, _, proof = authorization.partition(" ")
        if not self._digest or scheme != "Digest":
            return not self._digest and base64.b64decode(proof) == f"admin:{PASSWORD}".encode()

        def hashed(*parts):
            name = self._digest.removesuffix("-sess").replace("-", "").lower()
            return hashlib.new(name, ":".join(parts).encode()).hexdigest()

        fields = parse_keqv_list(parse_http_list(proof))
        secret = hashed("admin", "camera", PASSWORD)
        if self._digest.endswith("-sess"):
            secret = hashed(secret, "n0nce", fields["cnonce"])
        counted = fields["nc"], fields["cnonce"], "auth"
        return fields["response"] == hashed(secret, "n0nce", *counted, hashed("GET", path))

    def _answer(self, request):
        stopped = self._stopped
        known = self._knows(request.headers.get("Authorization", ""), request.path)
        is_stream = known and request.path.partition("?")[0] == "/video"
        request.send_response(200 if known else 401)
        if self._digest:
            fields = f'realm="camera", nonce="n0nce", qop="auth", algorithm={self._digest}'
            request.send_header("WWW-Authenticate", f"Digest {fields}")
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        kind = f"multipart/x-mixed-replace{self._parameter}" if is_stream else "text/html"
        request.send_header("Content-Type", kind)
        request.end_headers()
        self.streams += is_stream
        length = f"Content-Length: {len(JPEG)}\r\n" * self._with_lengths
        for second in count(1000):
            if not is_stream or stopped.wait(0.02):
                return
            head = f"--frame\r\nContent-Type: image/jpeg\r\n{length}X-Timestamp: {second}\r\n\r\n"
            request.wfile.write(head.encode() + JPEG + b"\r\n")
            self.sent += 1


class RtspCamera(Camera):
    """MediaMTX, fed in a loop by FFmpeg. The default video has B-frames."""

    def __init__(self, folder, video=None):
        self._mediamtx = find_program("mediamtx")
        self._folder, self._port = folder, free_port()
        self.address = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self._port}/camera"
        self._video = video or write_video(folder / "loop.mp4", [PICTURE] * 6)
        switched_off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
        (folder / "mediamtx.yml").write_text(
            f"{switched_off}rtspAddress: 127.0.0.1:{self._port}\nrtspTransports: [tcp]\n"
            f"authInternalUsers: [{{user: admin, pass: {PASSWORD}, "
            "permissions: [{action: publish}, {action: read}]}]\npaths: {camera: {}}\n"
        )

    def start(self):
        log = self._folder / "mediamtx.log"
        with log.open("w") as file:
            self._running = [subprocess.Popen([self._mediamtx], cwd=self._folder, stdout=file)]
        wait_until(self._is_listening)
        command = looping(self._video, "-rtsp_transport", "tcp", "-f", "rtsp", self.address)
        self._running.append(subprocess.Popen(command, cwd=self._folder))
        wait_until(lambda: "is publishing" in log.read_text())

    def stop(self):
        for process in self._running:
            process.kill()
            process.wait()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


class FakeCapture:
    """In place of `cv2.VideoCapture`, as a test machine has no camera."""

    backend = "V4L2"

    def __init__(self, number):
        self._number, self._properties = number, {}

    def isOpened(self):
        return self._number == 0

    def getBackendName(self):
        return self.backend

    def set(self, name, value):
        self._properties[name] = value
        return True

    def get(self, name):
        return self._properties.get(name, 0)

    def read(self):
        threading.Event().wait(0.01)
        if self._properties.get(cv2.CAP_PROP_CONVERT_RGB) == 0:
            return True, np.frombuffer(JPEG, np.uint8)[None]
        return True, PICTURE

    def release(self):
        pass
