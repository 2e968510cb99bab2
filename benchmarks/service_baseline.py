"""The plain way to serve a tracker: a FastAPI WebSocket loop, `cv2.imdecode` and CSRT.

Run by benchmarks/service.py, with an interpreter that has opencv-contrib-python-headless.
"""

import json
import sys

import cv2
import numpy as np
import uvicorn
from fastapi import FastAPI, WebSocket

app = FastAPI()


@app.get("/readyz")
def ready() -> None:
    pass


@app.websocket("/stream")
async def stream(socket: WebSocket, box: str) -> None:
    await socket.accept()
    tracker = None
    async for message in socket.iter_bytes():
        frame = cv2.imdecode(np.frombuffer(message, np.uint8), cv2.IMREAD_COLOR)
        if tracker is None:
            tracker = cv2.TrackerCSRT.create()
            found, place = True, [round(value) for value in json.loads(box)]
            tracker.init(frame, place)
        else:
            found, place = tracker.update(frame)
        await socket.send_json({"found": found, "box": place})


if __name__ == "__main__":
    cv2.setNumThreads(1)
    uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", ws_per_message_deflate=False)
