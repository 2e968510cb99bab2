"""A tracking session, for asyncio."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any, Self, TypeVar, get_args
from urllib.parse import quote
from uuid import uuid4

from pydantic import ValidationError

import followspot_protocol as protocol
from followspot_client.channel import Channel, Pace
from followspot_client.detections import Detect, Rows, as_detections, detections_on
from followspot_client.endpoint import STARTUP_PATIENCE_S, Endpoint
from followspot_client.errors import FollowspotError, ServiceError
from followspot_client.ledger import Ledger
from followspot_client.link import Link
from followspot_client.packing import (
    FrameEncoding,
    FrameLike,
    Packer,
    as_image_file,
    as_source_frame,
)
from followspot_client.refusals import error_for
from followspot_client.results import Result
from followspot_client.sources import Source
from followspot_client.sources.ahead import read_ahead_async
from followspot_protocol import BoxFormat, Mode, SessionState, TargetState
from followspot_protocol.requests import Request, refusal_of

RequestT = TypeVar("RequestT", bound=Request)
BoxLike = Iterable[float]


class AsyncSession:
    """One stream of frames and its targets. Use it with `async with`, or `open` and `close`.

    Args:
        url: the server.
        box, box_format, label: target 0, on the first frame sent.
        targets: more targets, as dicts with `box` and optionally `label`, `tracker` and so on.
        tracker, seed, params: the tracker and its settings.
        joint, joint_params: track the targets together, as detections do, and with what settings.
        resume: instead of a box, a running session's id or the bytes of its `export`.
        api_key: by default, the variable FOLLOWSPOT_API_KEY.
        mode: by default `live` when `track` is given a camera, and otherwise `lossless`.
        encoding: `auto` sends image files and videos as they are where it can, and pixels raw,
            or as JPEG in live mode.
        windows: send only the part of each frame that the trackers ask for.
        full_decode: have the server decode each JPEG whole, for exactly the library's boxes.
        max_in_flight: frames sent and not yet answered. More hide a longer round trip, but age
            live results and widen windows. By default 8, or 2 in live mode or with windows.
        buffer_bytes: for frames that the server has answered but not yet stored.
        reply_timeout_s: silence for this long counts as a dropped connection.
        reconnect_timeout_s: how long to keep trying after one.

    Attributes:
        id, link: for whoever may use the session. The link opens it in the page.
        watch_id, watch_link: for whoever may only watch it.
    """

    def __init__(
        self,
        url: str,
        box: BoxLike | None = None,
        *,
        box_format: BoxFormat = "xywh",
        label: str | None = None,
        targets: Sequence[dict[str, Any]] = (),
        tracker: str | None = None,
        seed: int = 0,
        params: dict[str, Any] | None = None,
        joint: bool = False,
        joint_params: dict[str, Any] | None = None,
        resume: str | bytes | None = None,
        api_key: str | None = None,
        mode: Mode | None = None,
        encoding: FrameEncoding = "auto",
        jpeg_quality: int = 90,
        windows: bool = False,
        full_decode: bool = False,
        max_in_flight: int | None = None,
        buffer_bytes: int = 256 * 2**20,
        reply_timeout_s: float = 5.0,
        reconnect_timeout_s: float = 60.0,
    ) -> None:
        if mode not in (None, *get_args(Mode)):
            raise ValueError("mode must be lossless or live")
        if max_in_flight is not None and not 1 <= max_in_flight <= 128:
            raise ValueError("max_in_flight must be from 1 to 128")
        if resume is not None and (box is not None or targets):
            raise ValueError("a resumed session has its targets already: use add for more")
        self._creation = _validated(
            protocol.CreateSession,
            box=box,
            box_format=box_format,
            label=label,
            targets=targets,
            tracker=tracker,
            seed=seed,
            params=params or {},
            full_decode=full_decode,
            joint=joint,
            joint_params=joint_params or {},
        )
        self._endpoint = Endpoint(url, api_key)
        self._packer = Packer(encoding, jpeg_quality, windows)
        self._resume, self._mode = resume, mode
        self._max_in_flight, self._buffer_bytes = max_in_flight, buffer_bytes
        self._timeouts_s = reply_timeout_s, reconnect_timeout_s
        self._channel: Channel | None = None

    async def open(self) -> Self:
        call, patience_s = self._endpoint.call, STARTUP_PATIENCE_S
        if isinstance(self._resume, str):
            body = await call("GET", f"/sessions/{quote(self._resume, safe='')}", patience_s)
        elif self._resume is not None:
            headers = {"Content-Type": "application/octet-stream"}
            body = await call(
                "POST", "/sessions/import", patience_s, content=self._resume, headers=headers
            )
        else:
            # Without defaults, so that an earlier server refuses only what it cannot do.
            fields = self._creation.model_dump(mode="json", exclude_defaults=True)
            body = await call("POST", "/sessions", patience_s, json=fields)
        try:
            state = SessionState.model_validate_json(body)
        except ValidationError:
            raise ServiceError(f"{self._endpoint.name} is not a followspot server") from None
        self.id, self.watch_id = state.id, state.watch_id
        self.link = f"{self._endpoint.page_url}#session={state.id}"
        self.watch_link = f"{self._endpoint.page_url}#watch={state.watch_id}"
        # Servers of the first release give no watch id, and know no video.
        packer = replace(self._packer, server_takes_video=bool(state.watch_id))
        mode, message_bytes = self._mode or "lossless", state.limits.max_message_bytes
        ledger = Ledger(state.next_frame, mode, self._buffer_bytes, message_bytes)
        link = Link(self._endpoint, state.id, ledger, *self._timeouts_s)
        self._channel = Channel(ledger, link, packer, self._max_in_flight)
        return self

    async def close(self, *, keep: bool | None = None) -> None:
        """Also deletes the session, unless `keep` is set or it was resumed by its id."""
        was_usable = self._channel is not None and await self._channel.close()
        if was_usable and not (isinstance(self._resume, str) if keep is None else keep):
            with suppress(FollowspotError):  # it will expire by itself
                await self._endpoint.call("DELETE", f"/sessions/{self.id}", patience_s=2.0)

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @property
    def reconnects(self) -> int:
        return self._open_channel.link.reconnects

    @property
    def bytes_sent(self) -> int:
        return self._open_channel.link.bytes_sent

    async def track(
        self, frames: Iterable[FrameLike] | AsyncIterable[FrameLike], detect: Detect | None = None
    ) -> AsyncIterator[Result]:
        """One result for each frame, in order, with several frames in flight.

        A bad frame gives a result with an `error`, and the stream goes on. `detect` is given each
        frame in another thread, and answers with its detections, or None if it did not look.
        """
        pace = await self.prepare_for(frames)
        places = count()

        async def submit(frame: FrameLike) -> asyncio.Future[Result]:
            if detect is None:
                return await self.submit(frame)
            rows = await asyncio.to_thread(detections_on, frame, next(places), detect)
            return await self.submit(frame, None, rows)

        async for answer in read_ahead_async(pace.frames, submit, pace.depth):
            if pace.gives(result := await answer):
                yield result.checked()

    async def update(
        self, frame: FrameLike, timestamp_s: float | None = None, detections: Rows | None = None
    ) -> Result:
        """Sends one frame and waits for its result. Raises if it is refused."""
        result = await (await self.submit(frame, timestamp_s, detections))
        if result.error:
            raise result.error
        return result

    async def submit(
        self, frame: FrameLike, timestamp_s: float | None = None, detections: Rows | None = None
    ) -> asyncio.Future[Result]:
        """Sends one frame, once there is room in flight, and gives its result to come.

        That result has taken in `detections`, which are rows as for `match`.
        """
        command = None if detections is None else _matching(detections)
        return await self._open_channel.send_frame(frame, timestamp_s, command)

    async def match(
        self,
        detections: Rows,
        *,
        frame: Result | int | None = None,
        image: FrameLike | None = None,
        box_format: BoxFormat = "xywh",
    ) -> protocol.MatchesReply:
        """Begins, corrects and ends targets by what a detector found on a frame that was sent.

        Args:
            detections: rows of x, y, w and h, then optionally the confidence, and then the class.
            frame: that frame's result or number; by default the latest.
            image: its picture, for when the server may no longer hold it.
        """
        placement = await _placement(frame.frame if isinstance(frame, Result) else frame, image)
        return await self._send(_matching(detections, box_format=box_format, **placement))

    async def prepare_for(self, frames: Iterable[FrameLike] | AsyncIterable[FrameLike]) -> Pace:
        """Chooses the mode that suits a source, and how to read it."""
        if self._mode is None and isinstance(frames, Source):
            self._open_channel.use_mode("live" if frames.live else "lossless")
        return self._open_channel.pace_for(frames)

    async def add(
        self,
        box: BoxLike,
        *,
        frame: Result | int | None = None,
        image: FrameLike | None = None,
        **options: Any,
    ) -> TargetState:
        """A new target. `options` are `box_format`, `label`, `tracker`, `seed` and `params`.

        `frame` and `image` are as for `correct`.
        """
        placement = await _placement(frame, image)
        return (await self._command(protocol.AddTarget, box=box, **placement, **options)).target

    async def correct(
        self,
        box: BoxLike,
        target: int = 0,
        *,
        frame: Result | int | None = None,
        image: FrameLike | None = None,
        box_format: BoxFormat = "xywh",
    ) -> TargetState:
        """Puts a target back on its object.

        Args:
            frame: the result, or the number, of the recent frame that the box was drawn on. By
                default the box is on the next frame sent.
            image: that frame, which a result brings by itself.
        """
        fields = {"box": box, "box_format": box_format, **await _placement(frame, image)}
        return (await self._command(protocol.CorrectTarget, target=target, **fields)).target

    async def label(self, label: str | None, target: int = 0) -> TargetState:
        return (await self._command(protocol.LabelTarget, target=target, label=label)).target

    async def remove(self, target: int) -> None:
        await self._command(protocol.RemoveTarget, target=target)

    async def inspect(self, target: int = 0) -> protocol.InsightReply:
        """What a target's model remembers and trusts."""
        return await self._command(protocol.InspectTarget, target=target)

    async def state(self) -> SessionState:
        return await self._command(protocol.GetState)

    async def export(self) -> bytes:
        """The session after the frames sent so far, to `resume` later or elsewhere."""
        await self.state()
        return await self._endpoint.call("GET", f"/sessions/{self.id}/export", patience_s=60.0)

    async def _command(self, kind: Any, **fields: Any) -> Any:
        return await self._send(_validated(kind, request_id=uuid4().hex, **fields))

    async def _send(self, command: protocol.Command) -> Any:
        reply = await self._open_channel.send_command(command)
        if isinstance(reply, protocol.ErrorReply):
            raise error_for(reply.code, reply.message)
        return reply

    @property
    def _open_channel(self) -> Channel:
        if self._channel is None:
            raise FollowspotError("the session is not open: use `async with`, or await open()")
        return self._channel


def _validated(kind: type[RequestT], **fields: Any) -> RequestT:
    try:
        return kind(**fields)
    except ValidationError as error:
        refusal = refusal_of(error.errors())
        raise error_for(refusal.code, refusal.message) from None


def _matching(rows: Rows, **fields: Any) -> protocol.MatchDetections:
    fields |= {"detections": as_detections(rows), "request_id": uuid4().hex}
    return _validated(protocol.MatchDetections, **fields)


async def _placement(frame: Result | int | None, image: FrameLike | None) -> dict[str, Any]:
    # The server may hold only a window of that frame, or nothing after a reconnect.
    if isinstance(frame, Result):
        image = frame.source if image is None else image
        frame = frame.frame
    if image is not None:
        image = await asyncio.to_thread(as_image_file, as_source_frame(image, 0))
    return {"frame": frame, "image": image}
