"""A job's session on a server, and the page on which a person marks its targets."""

from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import cv2

from followspot_cli.console import CommandError, explained_if_slow, open_browser, stderr
from followspot_cli.job import BoxValues, Job, Target
from followspot_cli.options import parse_settings
from followspot_client import Session, SourceFrame, UnauthorizedError, connect, watch
from followspot_client.images import to_display
from followspot_protocol import AckReply, Mode, TargetState


@dataclass(frozen=True)
class Remote:
    """Attributes:
    page_url: the server's address as people reach it, if that is another.
    options: further arguments of `connect`.
    """

    url: str
    api_key: str | None = None
    page_url: str | None = None
    mode: Mode | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def connect(self, job: Job, targets: list[Target], **arguments: Any) -> Session:
        params = parse_settings(job.settings)
        if job.detections:
            from followspot.multi.settings import MultiSettings

            own = {key: params.pop(key) for key in MultiSettings.model_fields if key in params}
            arguments |= {"joint": True, "joint_params": own}
        waiting = "Waiting for the server. A new one compiles its kernels first..."
        try:
            with explained_if_slow(waiting):
                return connect(
                    self.url,
                    targets=[target._asdict() for target in targets],
                    tracker=job.tracker,
                    seed=job.seed,
                    params=params,
                    api_key=self.api_key,
                    **arguments,
                )
        except UnauthorizedError as error:
            raise CommandError(f"{error}: give --api-key, or set FOLLOWSPOT_API_KEY") from None

    def announce(self, session: Session, needs_boxes: bool) -> None:
        if not session.watch_id:  # a server of the first release
            return
        link = self._for_people(session.link)
        stderr.print(f"Mark and correct targets at {link}")
        stderr.print(f"Share the view alone with {self._for_people(session.watch_link)}")
        if needs_boxes:
            open_browser(link)

    def mark_first_frame(self, job: Job, frame: SourceFrame) -> list[Target]:
        """Shows a recording's first frame in a session of its own, which the page then ends."""
        jpeg = cv2.imencode(".jpg", to_display(frame.pixels))[1].tobytes()
        marked: dict[int, TargetState] = {}
        with (
            self.connect(job, []) as session,
            closing(watch(self.url, session.id, frames=True, api_key=self.api_key)) as updates,
        ):
            next(updates)  # a picture is kept for the page only while somebody watches
            session.update(jpeg)
            link = f"{self._for_people(session.link)}&first"
            if not open_browser(link) and not stderr.is_terminal:
                raise CommandError("there is no browser to draw a box in: give --box X,Y,W,H")
            stderr.print(f"Draw the boxes at {link}")
            for update in updates:
                if isinstance(ack := update.reply, AckReply):
                    marked[ack.target.id] = ack.target
                    if ack.command == "remove":
                        del marked[ack.target.id]
        labels = iter(job.label or [])
        targets = [
            Target(_rounded(target.box), label=target.label or next(labels, None))
            for target in marked.values()
            if target.box
        ]
        if not targets:
            raise CommandError("no box was drawn: draw one, or give --box X,Y,W,H")
        boxes = (",".join(f"{side:g}" for side in target.box) for target in targets)
        stderr.print("Next time:", *(f"--box {box}" for box in boxes))
        return targets

    def _for_people(self, link: str) -> str:
        return f"{self.page_url.rstrip('/')}/#{link.partition('#')[2]}" if self.page_url else link


def _rounded(box: BoxValues) -> BoxValues:
    """So that the box which is printed for next time gives the same track."""
    x, y, w, h = (round(side, 1) for side in box)
    return x, y, w, h
