"""What a session does with each frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import Any

from pydantic_core import to_json

from followspot import BoxError, Frame, FrameError, Region
from followspot_protocol import (
    Encoding,
    ErrorCode,
    FrameHeader,
    HeaderError,
    InsightReply,
    Limits,
    ProtocolError,
    SessionState,
    split_frame,
)
from followspot_protocol.watching import watch_id_of
from followspot_service.decoding.images import Payload, deferred_seconds
from followspot_service.refusals import Answer, refuse
from followspot_service.sessions.history import History, PastFrame
from followspot_service.sessions.joint import Joint
from followspot_service.sessions.reports import (
    KEPT_REPLIES,
    STAGES,
    Summary,
    Taken,
    Tally,
    session_bytes,
)
from followspot_service.sessions.steps import Borrow, Steps
from followspot_service.sessions.target import Recipe, Target
from followspot_service.sessions.video import Player, Video, decoder_bytes

_MAX_GAP_TICKS = 10_000
_CONVERSION_BYTES_A_PIXEL = 6
"""A video's picture in BGR, and a turned copy."""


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
        joint: follows all the targets, if they are to know of each other.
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
    video: Video = field(default_factory=Video)
    joint: Joint | None = None
    joint_params: dict[str, Any] = field(default_factory=dict)

    @property
    def last_frame(self) -> int | None:
        return self.next_frame - 1 if self.next_frame else None

    @property
    def next_number(self) -> int:
        """For a frame that has none."""
        return max(self.next_frame, self.numbered_until)

    def size_bytes(self) -> int:
        sizes = [target.snapshot_bytes for target in self.targets.values()]
        video_bytes = self.video.size_bytes
        if self.joint:  # it has a decoder of its own, for past frames
            sizes, video_bytes = [*sizes, self.joint.snapshot_bytes], 2 * video_bytes
        return session_bytes(sizes) + video_bytes + self.history.lead_in_bytes

    def add_target(self, label: str | None, recipe: Recipe) -> Target:
        weights = self.around.weights
        if self.joint:
            self.joint.check_recipe(recipe)
        size = 0 if self.joint else recipe.snapshot_bytes(weights)
        target = Target(self.next_target, label, recipe, recipe.build(weights), size)
        self.targets[target.id], self.next_target = target, target.id + 1
        return target

    def blank_joint(self) -> Joint:
        return Joint.blank(self.recipe, self.joint_params, self.around.weights, self.around.limits)

    def summary(self) -> Summary:
        targets = self.targets.values()
        return Summary(
            self.next_frame,
            self.numbered_until,
            len(targets),
            sum(target.is_lost for target in targets),
            sum(target.mark is not None for target in targets),
            self.size_bytes(),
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
        fatal: bool = False,
    ) -> Steps[Taken]:
        """Answer one binary message.

        A `stale` one has a newer one behind it; of a `dropped` one only the header is left. A
        `fatal` one has been killing workers.
        """
        fault: Exception | None = FrameError("this frame crashes the server") if fatal else None
        try:
            header, payload = split_frame(message)
        except HeaderError as error:
            header, payload, fault = FrameHeader(error.frame), memoryview(b""), error
        number = self.next_number if header.frame is None else header.frame
        if header.frame is None:
            self.numbered_until = number + 1
        if number < self.next_frame:
            return Taken(*self._repeat(number), number, "repeated")
        self.tick += min(number - self.next_frame, _MAX_GAP_TICKS)
        self.next_frame = number + 1
        echo: dict[str, Any] = {"frame": number, "stored_frame": self.stored_frame}
        if header.timestamp_s is not None:
            echo["timestamp_s"] = header.timestamp_s
        skip = dropped or (stale and not self._awaits_frame())
        frame = PastFrame(number, self.tick + 1, header, payload, tracked=not skip)
        key_sets = None
        try:
            if fault:
                raise fault
            if header.encoding.is_video and not dropped:
                key_sets = yield from self.take_unit(number, header.encoding, payload)
                frame.group = self.video.group
            else:
                self.video.interrupt()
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
        is_picture = outcome == "tracked" or bool(frame.group and not self.video.player.has_failed)
        return Taken(*answer, number, outcome, is_picture, key_sets)

    def take_unit(self, number: int, encoding: Encoding, unit: memoryview) -> Steps[bytes | None]:
        max_pixels = self.around.limits.max_pixels
        return self.video.take(number, encoding, unit, max_pixels, self.size_bytes)

    def decode_for(
        self, targets: Sequence[Target | Joint], past: PastFrame, player: Player
    ) -> Steps[tuple[tuple[int, int], list[Frame], float]]:
        """The picture's size, each target's view of the frame, and the seconds that it took."""
        header, data, spent_s = past.header, past.payload, player.spent_s
        if past.group:
            layout = past.group.layout
            own_decoder = 0 if player is self.video.player else decoder_bytes(layout)
            yield Borrow(own_decoder + _CONVERSION_BYTES_A_PIXEL * math.prod(layout.size_wh))
            pixels = yield from player.pixels(past.group, past.number)
            raw = Encoding.of_raw(pixels[0, 0].size, pixels.itemsize)
            header = header._replace(encoding=raw, size_wh=(pixels.shape[1], pixels.shape[0]))
            data = pixels.data.cast("B")
        started_at = perf_counter() - (player.spent_s - spent_s)
        needs = [
            None if self.full_decode else target.need(past.tick, past.header.timestamp_s)
            for target in targets
        ]
        max_pixels = self.around.limits.max_pixels
        payload = Payload(header, data, needs, self.size_wh, max_pixels)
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
        watch_id = watch_id_of(session_id)
        return SessionState(
            id=session_id,
            stream_url=stream_url,
            watch_id=watch_id,
            watch_url=stream_url.replace(f"{session_id}/stream", f"{watch_id}/watch"),
            **self.recipe._asdict(),
            weights_sha256=self.weights_sha256,
            next_frame=self.next_number,
            stored_frame=self.stored_frame,
            size=self.size_wh,
            joint=self.joint is not None,
            targets=[target.state() for target in self.targets.values()],
            connected=connected,
            limits=self.around.limits,
        )

    def insight(self, target: Target) -> InsightReply:
        if self.joint and target.track_id is not None:
            return target.insight(self.joint.tracks.inspect(target.track_id))
        return target.insight(target.tracker.inspect() if target.result else None)

    def _awaits_frame(self) -> bool:
        return any(target.mark and not target.mark_refused for target in self.targets.values())

    def _repeat(self, number: int) -> Answer:
        self.around.tally.outcomes.append("repeated")
        message = f"frame {number} has passed and its reply is not kept: next is {self.next_frame}"
        return self.replies.get(number) or refuse(
            ProtocolError(ErrorCode.STALE_FRAME, message), frame=number
        )

    def _track(self, past: PastFrame, arrived_at: float) -> Steps[dict[str, Any]]:
        followers: Sequence[Target | Joint] = (
            [self.joint] if self.joint else [*self.targets.values()]
        )
        size_wh, frames, decode_s = yield from self.decode_for(followers, past, self.video.player)
        were_lost = {target.id for target in self.targets.values() if target.is_lost}
        track_s = 0.0
        faults: list[dict[str, Any]] = []
        for index, (follower, frame) in enumerate(zip(followers, frames, strict=True)):
            if index:
                yield None
            stepped_at = perf_counter()
            self._advance(follower, frame, past, faults)
            track_s += perf_counter() - stepped_at
        deferred_s = deferred_seconds(frames)
        decode_s, track_s = decode_s + deferred_s, track_s - deferred_s
        ended = self.joint.report_to(self.targets) if self.joint else []
        self.size_wh, targets = size_wh, list(self.targets.values())
        newly_lost = (one.id for one in targets if one.is_lost and one.id not in were_lost)
        self.around.tally.lost_targets.extend(newly_lost)
        results = [target.entry() for target in targets if target.result]
        if faults and not results and not ended:
            raise BoxError(faults[0]["message"])
        reply = {
            "type": "result",
            "targets": results,
            "size": size_wh,
            "region": _region_for(targets, size_wh)._asdict(),
            "timing_ms": self._timing_ms(perf_counter() - arrived_at, decode_s, track_s),
        }
        return reply | {key: one for key, one in (("faults", faults), ("ended", ended)) if one}

    def _advance(
        self, follower: Target | Joint, frame: Frame, past: PastFrame, faults: list[Any]
    ) -> None:
        if isinstance(follower, Joint):
            follower.follow(frame, past.number, past.tick)
            for target in self.targets.values():
                self._place_mark(target, frame, past, faults)
        elif not self._place_mark(follower, frame, past, faults) and follower.result:
            follower.follow(frame, past.tick)

    def _place_mark(self, target: Target, frame: Frame, past: PastFrame, faults: list[Any]) -> bool:
        """Say whether the target had a waiting box, and has started from it."""
        if not target.mark:
            return False
        try:
            if target.mark_frame not in (None, past.number):
                raise BoxError(
                    f"the box was for frame {target.mark_frame}, which a server that failed "
                    "may have taken: give it again with 'correct'"
                )
            target.mark.check_on(frame)
            if self.joint:
                self.joint.place(target, frame, target.mark)
            else:
                target.start(frame, past.tick, target.mark, corrects=target.tracker)
        except BoxError as error:
            faults.append({"target": target.id, "code": "bad_box", "message": str(error)})
            if target.result:
                target.mark = None  # a correction that does not fit leaves the old track as it was
            else:
                target.mark_refused = True
            return False
        return True

    def _timing_ms(self, total_s: float, decode_s: float, track_s: float) -> dict[str, float]:
        stages_s = total_s - decode_s - track_s, decode_s, track_s
        self.around.tally.stages_s.append(stages_s)
        return {name: int(s * 1e6) / 1e3 for name, s in zip(STAGES, stages_s, strict=True)}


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
