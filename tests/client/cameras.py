"""Cameras on loopback that show a still scene, and can be restarted."""

import base64
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import cv2
import numpy as np

from tests.client.media import encoded, write_video
from tests.programs import find_program, free_port, wait_until
from tests.scenes import moving_target

PASSWORD = "hunter2secret"
PICTURE = moving_target(1)[0][0]
JPEG = encoded(PICTURE)


class Camera:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()


class MjpegCamera(Camera):
    """Its clock runs at 1 s a frame, and restarts with each connection."""

    def __init__(self, with_lengths=True):
        self.port, self.sent = free_port(), 0
        self.address = f"http://admin:{PASSWORD}@127.0.0.1:{self.port}/video"
        self._with_lengths = with_lengths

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

    def _answer(self, request):
        stopped = self._stopped
        login = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        known = request.headers["Authorization"] == f"Basic {login}"
        is_stream = known and request.path == "/video"
        request.send_response(200 if known else 401)
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        kind = "multipart/x-mixed-replace; boundary=--frame" if is_stream else "text/html"
        request.send_header("Content-Type", kind)
        request.end_headers()
        length = f"Content-Length: {len(JPEG)}\r\n" * self._with_lengths
        for second in count(1000):
            if not is_stream or stopped.wait(0.02):
                return
            head = f"--frame\r\nContent-Type: image/jpeg\r\n{length}X-Timestamp: {second}\r\n\r\n"
            request.wfile.write(head.encode() + JPEG + b"\r\n")
            self.sent += 1


class RtspCamera(Camera):
    """MediaMTX, fed in a loop by FFmpeg."""

    def __init__(self, folder):
        self._programs = find_program("mediamtx"), find_program("ffmpeg")
        self._folder, self._port = folder, free_port()
        self.address = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self._port}/camera"
        write_video(folder / "loop.mp4", [PICTURE] * 6)
        switched_off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
        (folder / "mediamtx.yml").write_text(
            f"{switched_off}rtspAddress: 127.0.0.1:{self._port}\nrtspTransports: [tcp]\n"
            f"authInternalUsers: [{{user: admin, pass: {PASSWORD}, "
            "permissions: [{action: publish}, {action: read}]}]\npaths: {camera: {}}\n"
        )

    def start(self):
        mediamtx, ffmpeg = self._programs
        log = self._folder / "mediamtx.log"
        with log.open("w") as file:
            self._running = [subprocess.Popen([mediamtx], cwd=self._folder, stdout=file)]
        wait_until(self._is_listening)
        publish = "-v quiet -nostdin -re -stream_loop -1 -i loop.mp4 -c copy -rtsp_transport tcp"
        command = [ffmpeg, *publish.split(), "-f", "rtsp", self.address]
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
