"""Peak memory when callers ask for more than the budget: `benchmarks.service --budget`."""

import socket
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import cv2
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect

from benchmarks.service_rig import Served, back_and_forth, http, serving, to_jpeg
from benchmarks.tables import print_table
from tests.programs import Valkey
from tests.scenes import backdrop, moving_target

MIB = 2**20
BUDGET_BYTES = 2048 * MIB
FRAMES, BOXES = moving_target(60, (1280, 720))
JPEGS, BOX = list(map(to_jpeg, FRAMES)), list(BOXES[0])

Load = Callable[[Served], Counter[object]]


def crowded_sessions(server: Served) -> Counter[object]:
    boxes = [[40 + 150 * (n % 8), 20 + 85 * (n // 8), 60, 60] for n in range(64)]

    def status() -> object:
        targets = [{"box": box} for box in boxes]
        response = http.post(f"{server.url}/sessions", json={"targets": targets})
        if response.is_success:
            url = f"{server.url}/sessions/{response.json()['id']}/frames"
            return max(http.post(url, content=jpeg).status_code for jpeg in JPEGS[:3])
        return f"{response.status_code} ({response.json()['message']})"

    return Counter(status() for _ in range(28))


def large_pictures(*options: int) -> Load:
    def load(server: Served) -> Counter[object]:
        picture = cv2.resize(backdrop((640, 360)), (7680, 4320))
        jpeg = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 60, *options))[1].tobytes()
        paths = [urlsplit(server.open_stream(BOX)).path for _ in range(24)]
        urls = [server.url + path.replace("/stream", "/frames") for path in paths]
        with ThreadPoolExecutor(len(urls)) as pool:
            return Counter(pool.map(lambda url: http.post(url, content=jpeg).status_code, urls))

    return load


def stalled_uploads(server: Served) -> Counter[object]:
    head = f"POST /sessions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {63 * MIB}\r\n\r\n"
    all_but_the_end = head.encode() + bytes(63 * MIB - 1)

    def status(_: int) -> int:
        with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as connection:
            with suppress(ConnectionError):
                connection.sendall(all_but_the_end)
            return int(connection.recv(12).split()[1])

    with ThreadPoolExecutor(37) as pool:
        return Counter(pool.map(status, range(37)))


def stalled_messages(server: Served) -> Counter[object]:
    most = memoryview(Frame(Opcode.BINARY, bytes(63 * MIB)).serialize(mask=True))[:-1000]

    def close_code(url: str) -> object:
        with connect(url, proxy=None, ping_interval=None) as stream:
            with suppress(OSError):
                stream.socket.sendall(most)
            try:
                return stream.recv()
            except ConnectionClosed as closed:
                return closed.rcvd.code if closed.rcvd else "dropped"

    with ThreadPoolExecutor(37) as pool:
        return Counter(pool.map(close_code, [server.open_stream(BOX) for _ in range(37)]))


@contextmanager
def repeating(step: Callable[[], None], pause_s: float) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(pause_s):
            step()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
    running.result()


def row(load: Load, store: str = "memory") -> list[str]:
    """A camera streams throughout."""
    sizes_mb, tracked = [], []
    settings = {"workers": 2, "max_memory_bytes": BUDGET_BYTES, "store": store}
    with serving(**settings) as server, ExitStack() as stack:
        camera = stack.enter_context(connect(server.open_stream(BOX), proxy=None))

        def send_frame() -> None:
            camera.send(back_and_forth(JPEGS, len(tracked)))
            tracked.append('"result"' in camera.recv())

        stack.enter_context(repeating(send_frame, 1 / 30))
        stack.enter_context(repeating(lambda: sizes_mb.append(server.rss_mb()), 0.01))
        answers = load(server)
        time.sleep(3)  # for the checkpoints that follow
    counts = ", ".join(f"{count} × {answer}" for answer, count in answers.most_common())
    return [f"{max(sizes_mb) * 1e6 / 2**30:.2f}", counts, f"{sum(tracked)} of {len(tracked)}"]


def further_worker_mb() -> float:
    """The pages that a worker shares with no other process, its sibling included."""
    with serving(workers=2) as server:
        time.sleep(1)
        return server.processes[-1].memory_full_info().uss / 1e6


def rows() -> Iterator[list[str]]:
    yield ["28 sessions of 64 targets", *row(crowded_sessions)]
    with tempfile.TemporaryDirectory() as folder:
        store = Valkey(Path(folder))
        store.start()
        try:
            yield ["The same, with Valkey", *row(crowded_sessions, store.url)]
        finally:
            store.stop()
    yield ["24 sessions, each with one 8K JPEG", *row(large_pictures())]
    yield ["The same, progressive", *row(large_pictures(cv2.IMWRITE_JPEG_PROGRESSIVE, 1))]
    yield ["37 uploads of 63 MiB that stall", *row(stalled_uploads)]
    yield ["37 socket messages of 63 MiB that stall", *row(stalled_messages)]


def report() -> None:
    headings = ["With a budget of 2 GiB", "Peak, GiB", "Answers", "The camera's frames tracked"]
    print_table(headings, rows())
    print(f"A further idle worker adds {further_worker_mb():.0f} MB.")
