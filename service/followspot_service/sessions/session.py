"""What a session does with each frame."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

from pydantic_core import to_json

from followspot import BoxError, Frame, Region
from followspot_protocol import (
    ErrorCode,
    FrameHeader,
    HeaderError,
    ProtocolError,
    SessionState,
    split_frame,
)
from followspot_service.decoding.images import decode
from followspot_service.metrics import Metrics
from followspot_service.refusals import Answer, refuse
from followspot_service.sessions.history import History, PastFrame
from followspot_service.sessions.target import Recipe, Target
from followspot_service.settings import ServerSettings
from followspot_service.workers import Steps

KEPT_REPLIES = 256
_MAX_GAP_TICKS = 10_000


@dataclass(frozen=True)
class Surroundings:
    """What all of a server's sessions share.

    Attributes:
        checkpointed: whether sessions are saved to a store that outlives this process.
        history_bytes: how much each session may keep of its recent frames just now.
    """

    settings: ServerSettings
    metrics: Metrics
    checkpointed: bool
    history_bytes: Callable[[], int]


@dataclass
class Session:
    """Used by one thread at a time.

    Attributes:
        tick: tracker time of the latest good frame, in frame intervals.
        replies, acks: recent answers by frame number and by request id, to repeat on a resend.
        numbered_until: numbers below this were given to frames that came without one. After a
            crash it may lie past `next_frame`.
        saved_frame: the latest frame that a checkpoint holds.
    """

    around: Surroundings
    recipe: Recipe
    full_decode: bool
    weights_sha256: str | None
    targets: dict[int, Target] = field(default_factory=dict)
    next_target: int = 0
    next_frame: int = 0
    numbered_until: int = 0
    tick: int = 0
    size_wh: tuple[int, int] | None = None
    replies: dict[int, Answer] = field(default_factory=dict)
    acks: dict[str, str] = field(default_factory=dict)
    saved_frame: int | None = None
    received_bytes: int = 0
    history: History = field(default_factory=History)

    @property
    def last_frame(self) -> int | None:
        return self.next_frame - 1 if self.next_frame else None

    @property
    def stored_frame(self) -> int | None:
        return self.saved_frame if self.around.checkpointed else self.last_frame

    @property
    def next_number(self) -> int:
        """For a frame that has none."""
        return max(self.next_frame, self.numbered_until)

    @property
    def waiting_boxes(self) -> int:
        return sum(target.mark is not None for target in self.targets.values())

    def resume(self, numbered_until: int, *, orphaned: bool) -> None:
        """After loading. The last owner of an `orphaned` session may have seen further frames."""
        self.numbered_until = numbered_until
        for target in self.targets.values():
            if orphaned and target.mark and target.mark_frame is None:
                target.mark_frame = self.next_frame

    def take_frame(
        self, message: bytes, arrived_at: float, *, stale: bool = False, dropped: bool = False
    ) -> Steps[Answer]:
        """Answer one binary message.

        A `stale` one has a newer one behind it; of a `dropped` one only the header is left.
        """
        fault = None
        try:
            header, payload = split_frame(message)
        except HeaderError as error:
            header, payload, fault = FrameHeader(error.frame), memoryview(b""), error
        number = self.next_number if header.frame is None else header.frame
        if header.frame is None:
            self.numbered_until = number + 1
        if number < self.next_frame:
            return self._repeat(number)
        self.tick += min(number - self.next_frame, _MAX_GAP_TICKS)
        self.next_frame = number + 1
        self.received_bytes += len(message)
        echo: dict[str, Any] = {"frame": number, "stored_frame": self.stored_frame}
        if header.timestamp_s is not None:
            echo["timestamp_s"] = header.timestamp_s
        skip = dropped or (stale and not self._awaits_frame())
        frame = PastFrame(number, self.tick + 1, header, payload, tracked=not skip)
        try:
            if fault:
                raise fault
            reply = {"type": "skipped"} if skip else (yield from self._track(frame, arrived_at))
        except Exception as error:
            answer, outcome = refuse(error, **echo), "refused"
        else:
            answer = Answer(to_json(reply | echo, inf_nan_mode="null").decode())
            outcome = "skipped" if skip else "tracked"
            self.tick = frame.tick
            if not dropped:
                self.history.add(frame, self.around.history_bytes())
        self.around.metrics.frames[outcome] += 1
        self.replies[number] = answer
        if len(self.replies) > KEPT_REPLIES:
            del self.replies[next(iter(self.replies))]
        return answer

    def decode_for(
        self, targets: list[Target], past: PastFrame
    ) -> tuple[tuple[int, int], list[Frame]]:
        """The picture's size, and each target's view of the frame."""
        needs = [
            None if self.full_decode else target.need(past.tick, past.header.timestamp_s)
            for target in targets
        ]
        max_pixels = self.around.settings.max_pixels
        size_wh, frames = decode(past.header, past.payload, needs, self.size_wh, max_pixels)
        gaps = [min(past.tick - target.tick - 1, _MAX_GAP_TICKS) for target in targets]
        return size_wh, [
            replace(frame, skipped_before=gap) if gap > 0 else frame
            for frame, gap in zip(frames, gaps, strict=True)
        ]

    def state(self, session_id: str, stream_url: str, connected: bool) -> SessionState:
        return SessionState(
            id=session_id,
            stream_url=stream_url,
            **self.recipe._asdict(),
            weights_sha256=self.weights_sha256,
            next_frame=self.next_number,
            stored_frame=self.stored_frame,
            size=self.size_wh,
            targets=[target.state() for target in self.targets.values()],
            connected=connected,
            limits=self.around.settings.limits,
        )

    def _awaits_frame(self) -> bool:
        return any(target.mark and not target.mark_refused for target in self.targets.values())

    def _repeat(self, number: int) -> Answer:
        self.around.metrics.frames["repeated"] += 1
        message = f"frame {number} has passed and its reply is not kept: next is {self.next_frame}"
        return self.replies.get(number) or refuse(
            ProtocolError(ErrorCode.STALE_FRAME, message), frame=number
        )

    def _track(self, past: PastFrame, arrived_at: float) -> Steps[dict[str, Any]]:
        started_at = perf_counter()
        targets = list(self.targets.values())
        size_wh, frames = self.decode_for(targets, past)
        decode_s, track_s = perf_counter() - started_at, 0.0
        faults: list[dict[str, Any]] = []
        for index, (target, frame) in enumerate(zip(targets, frames, strict=True)):
            if index:
                yield
            stepped_at = perf_counter()
            self._advance(target, frame, past, faults)
            track_s += perf_counter() - stepped_at
        self.size_wh = size_wh
        results = [_result_of(target) for target in targets if target.result]
        if faults and not results:
            raise BoxError(faults[0]["message"])
        reply = {
            "type": "result",
            "targets": results,
            "size": size_wh,
            "region": _region_for(targets, size_wh)._asdict(),
            "timing_ms": self._timing_ms(perf_counter() - arrived_at, decode_s, track_s),
        }
        return reply | {"faults": faults} if faults else reply

    def _advance(self, target: Target, frame: Frame, past: PastFrame, faults: list[Any]) -> None:
        if target.mark:
            try:
                if target.mark_frame not in (None, past.number):
                    raise BoxError(
                        f"the box was for frame {target.mark_frame}, which a server that failed "
                        "may have taken: give it again with 'correct'"
                    )
                target.mark.check_on(frame)
                target.start(frame, past.tick, target.mark, corrects=target.tracker)
                return
            except BoxError as error:
                faults.append({"target": target.id, "code": "bad_box", "message": str(error)})
                if not target.result:
                    target.mark_refused = True
                    return
                target.mark = None  # a correction that does not fit leaves the old track as it was
        was_lost = target.is_lost
        target.follow(frame, past.tick)
        if target.is_lost and not was_lost:
            self.around.metrics.events["targets_lost"] += 1

    def _timing_ms(self, total_s: float, decode_s: float, track_s: float) -> dict[str, float]:
        stages = {"queue": total_s - decode_s - track_s, "decode": decode_s, "track": track_s}
        metrics = self.around.metrics
        metrics.latency.observe(total_s)
        for stage, seconds in stages.items():
            metrics.stage_seconds[stage] += seconds
        return {stage: int(seconds * 1e6) / 1e3 for stage, seconds in stages.items()}


def _result_of(target: Target) -> dict[str, Any]:
    """A plain dictionary, which is several times cheaper than the protocol's model."""
    result = target.result
    assert result is not None
    entry = {
        "id": target.id,
        "box": tuple(result.box),
        "score": result.score,
        "status": result.status.value,
        "velocity": result.velocity_xy,
    }
    return entry if target.label is None else entry | {"label": target.label}


def _region_for(targets: list[Target], size_wh: tuple[int, int]) -> Region:
    regions = [target.result.region for target in targets if target.result]
    if not regions or len(regions) < len(targets):
        return Region(0, 0, *size_wh, 1.0)
    if len(regions) == 1:
        return regions[0]
    left, top = min(region.x for region in regions), min(region.y for region in regions)
    right = max(region.x + region.w for region in regions)
    bottom = max(region.y + region.h for region in regions)
    return Region(left, top, right - left, bottom - top, max(region.scale for region in regions))
