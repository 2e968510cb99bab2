"""What a session does with each frame."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import Any

from pydantic_core import to_json

from followspot import BoxError, Frame, Region
from followspot_protocol import (
    ErrorCode,
    FrameHeader,
    HeaderError,
    Limits,
    ProtocolError,
    SessionState,
    split_frame,
)
from followspot_service.decoding.images import Payload
from followspot_service.refusals import Answer, refuse
from followspot_service.sessions.history import History, PastFrame
from followspot_service.sessions.reports import KEPT_REPLIES, STAGES, Summary, Tally, session_bytes
from followspot_service.sessions.steps import Borrow, Steps
from followspot_service.sessions.target import Recipe, Target

_MAX_GAP_TICKS = 10_000


@dataclass
class Surroundings:
    """What all of a worker's sessions share."""

    weights: Path | None
    limits: Limits
    tally: Tally = field(default_factory=Tally.empty)


@dataclass
class Session:
    """Takes one frame or command at a time.

    Attributes:
        tick: tracker time of the latest good frame, in frame intervals.
        replies, acks: recent answers by frame number and by request id, to repeat on a resend.
        numbered_until: numbers below this were given to frames that came without one. After a
            crash it may lie past `next_frame`.
        stored_frame: the latest frame that a checkpoint holds.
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
    stored_frame: int | None = None
    history: History = field(default_factory=History)

    @property
    def last_frame(self) -> int | None:
        return self.next_frame - 1 if self.next_frame else None

    @property
    def next_number(self) -> int:
        """For a frame that has none."""
        return max(self.next_frame, self.numbered_until)

    def summary(self) -> Summary:
        targets = self.targets.values()
        return Summary(
            self.next_frame,
            self.numbered_until,
            len(targets),
            sum(target.is_lost for target in targets),
            sum(target.mark is not None for target in targets),
            session_bytes(target.snapshot_bytes for target in targets),
            self.history.size_bytes,
        )

    def resume(self, numbered_until: int, *, orphaned: bool) -> None:
        """After loading. The last owner of an `orphaned` session may have seen further frames."""
        for target in self.targets.values():
            if orphaned and target.mark and target.mark_frame is None:
                target.mark_frame = self.next_number
        self.numbered_until = max(self.numbered_until, numbered_until)
        self.history.complete_from = self.next_number

    def take_frame(
        self,
        message: bytes | memoryview,
        arrived_at: float,
        *,
        stale: bool = False,
        dropped: bool = False,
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
                self.history.add(frame)
        self.around.tally.outcomes.append(outcome)
        self.replies[number] = answer
        if len(self.replies) > KEPT_REPLIES:
            del self.replies[next(iter(self.replies))]
        return answer

    def decode_for(
        self, targets: list[Target], past: PastFrame
    ) -> Steps[tuple[tuple[int, int], list[Frame], float]]:
        """The picture's size, each target's view of the frame, and the seconds that it took."""
        started_at = perf_counter()
        needs = [
            None if self.full_decode else target.need(past.tick, past.header.timestamp_s)
            for target in targets
        ]
        max_pixels = self.around.limits.max_pixels
        payload = Payload(past.header, past.payload, needs, self.size_wh, max_pixels)
        paused_at = perf_counter()
        yield Borrow(payload.decoding_bytes)
        started_at += perf_counter() - paused_at
        size_wh, frames = payload.decode()
        gaps = [min(past.tick - target.tick - 1, _MAX_GAP_TICKS) for target in targets]
        views = [
            replace(frame, skipped_before=gap) if gap > 0 else frame
            for frame, gap in zip(frames, gaps, strict=True)
        ]
        return size_wh, views, perf_counter() - started_at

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
            limits=self.around.limits,
        )

    def _awaits_frame(self) -> bool:
        return any(target.mark and not target.mark_refused for target in self.targets.values())

    def _repeat(self, number: int) -> Answer:
        self.around.tally.outcomes.append("repeated")
        message = f"frame {number} has passed and its reply is not kept: next is {self.next_frame}"
        return self.replies.get(number) or refuse(
            ProtocolError(ErrorCode.STALE_FRAME, message), frame=number
        )

    def _track(self, past: PastFrame, arrived_at: float) -> Steps[dict[str, Any]]:
        targets = list(self.targets.values())
        size_wh, frames, decode_s = yield from self.decode_for(targets, past)
        track_s = 0.0
        faults: list[dict[str, Any]] = []
        for index, (target, frame) in enumerate(zip(targets, frames, strict=True)):
            if index:
                yield None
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
            self.around.tally.lost_targets.append(target.id)

    def _timing_ms(self, total_s: float, decode_s: float, track_s: float) -> dict[str, float]:
        stages_s = total_s - decode_s - track_s, decode_s, track_s
        self.around.tally.stages_s.append(stages_s)
        return {name: int(s * 1e6) / 1e3 for name, s in zip(STAGES, stages_s, strict=True)}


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
