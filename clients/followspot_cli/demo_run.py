"""Streams the demo's scene, and says how the tracker did against the scene's true boxes."""

from contextlib import closing
from itertools import groupby
from pathlib import Path
from statistics import fmean, median

from followspot import Box
from followspot_cli.console import progress
from followspot_cli.demo_scene import DemoScene
from followspot_cli.engines import Tracked
from followspot_cli.outputs import check_video_path
from followspot_cli.rendering import Rendering
from followspot_client import connect
from followspot_protocol import ResultReply


def stream_scene(url: str, tracker: str, video: Path) -> str:
    scene = DemoScene()
    check_video_path(video, scene)
    replies = []
    with (
        connect(url, scene.true_box(0), label="balloon", tracker=tracker) as session,
        closing(Rendering(video, scene)) as rendering,
        progress() as bar,
    ):
        for result in bar.track(session.track(scene), scene.frame_count, description="Streaming"):
            if isinstance(result.reply, ResultReply):
                replies.append(result.reply)
                rendering.write(Tracked.of(result))
    return "\n".join((*_summary(replies, tracker), f"The video with the boxes: {video}"))


def _summary(replies: list[ResultReply], tracker: str) -> list[str]:
    lines = [f"Streamed {len(replies)} frames of a balloon that passes behind a tower:"]
    for status, group in groupby(replies, lambda reply: reply.targets[0].status):
        run = list(group)
        overlap = fmean(
            Box(*reply.targets[0].box).iou(Box(*DemoScene.true_box(reply.frame))) for reply in run
        )
        lines.append(
            f"  frames {run[0].frame:3} to {run[-1].frame:3}  {status:8}  "
            f"{overlap:4.0%} overlap with the true box"
        )
    track_ms = median(reply.timing_ms.track for reply in replies)
    return [*lines, f"The {tracker} tracker took {track_ms:.1f} ms a frame."]
