"""Watch an object on an RTSP camera through a server, and report when its status changes.

    python examples/rtsp_camera.py rtsp://user:password@camera/stream 60 80 40 48

The camera and the server may both restart meanwhile: the client reconnects to each.
"""

import argparse
import asyncio

from followspot_client import AsyncSession, open_source


async def watch(camera: str, box: list[float], url: str, seconds: float) -> None:
    source, status = open_source(camera), None
    async with AsyncSession(url, box, mode="live") as session:
        async for result in session.track(source):
            elapsed_s = result.source.timestamp_s or 0.0
            if result.box and result.status != status:
                status = result.status
                x, y, _, _ = result.box
                print(f"{source.name}  {elapsed_s:7.2f} s  {status} at {x:.0f} {y:.0f}", flush=True)
            if status and elapsed_s > seconds:
                break
        print(f"sent {session.bytes_sent / 1000:.0f} kB")


parser = argparse.ArgumentParser()
parser.add_argument("camera")
parser.add_argument("box", type=float, nargs=4, help="x, y, width and height on the first frame")
parser.add_argument("--url", default="http://127.0.0.1:8000")
parser.add_argument("--seconds", type=float, default=float("inf"))
asyncio.run(watch(**vars(parser.parse_args())))
