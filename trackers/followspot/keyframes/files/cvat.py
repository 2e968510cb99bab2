"""The keyframes of the tracks in CVAT for video 1.1."""

import math
from itertools import pairwise
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from followspot.box import Box
from followspot.keyframes.files.content import KeyframeFile, is_whole


def read_tracks(data: bytes, content: KeyframeFile) -> None:
    try:
        root = ElementTree.fromstring(data.lstrip())
    except DefusedXmlException:
        raise ValueError("it declares XML entities, which CVAT's files never do") from None
    except (ParseError, LookupError) as error:
        raise ValueError(f"it is not sound XML: {error}") from None
    tracks = root.findall("track")
    if not tracks:
        raise ValueError("it has no tracks: draw them as tracks, and export CVAT for video 1.1")
    if len({track.get("task_id") for track in tracks}) > 1:
        raise ValueError("it holds the tracks of several videos: export one task")
    for track in tracks:
        try:
            _take(track, content)
        except ValueError as error:
            raise ValueError(f"track {track.get('id', '')[:30]}: {error}") from None


def _take(track: Element, content: KeyframeFile) -> None:
    target = _whole(track, "id")
    boxes = [box for box in track.findall("box") if box.get("keyframe") != "0"]
    if not boxes:
        content.left_out["tracks of other shapes than boxes"] += 1
        return
    content.name(target, track.get("label", ""))
    numbered = sorted(((_whole(box, "frame"), box) for box in boxes), key=lambda pair: pair[0])
    for frame, box in numbered:
        try:
            xywh = None if _is_outside(box) else _upright(box)
            content.add(target, frame, xywh, drawn=track.get("source", "manual") == "manual")
        except ValueError as error:
            raise ValueError(f"frame {frame}: {error}") from None
    for (_, box), (next_frame, _) in pairwise(numbered):
        if _is_outside(box):  # in CVAT, that lasts right up to the next keyframe
            content.add(target, next_frame - 1, None)


def _is_outside(box: Element) -> bool:
    return box.get("outside") == "1"


def _upright(box: Element) -> Box:
    """The box that encloses it, if it is turned."""
    left, top, right, bottom = (_number(box, name) for name in ("xtl", "ytl", "xbr", "ybr"))
    drawn = Box(left, top, right - left, bottom - top)
    if not (angle := math.radians(_number(box, "rotation", "0"))):
        return drawn
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    return Box.around(
        *drawn.center_xy, drawn.w * cos + drawn.h * sin, drawn.w * sin + drawn.h * cos
    )


def _whole(element: Element, name: str) -> int:
    number = _number(element, name)
    if not is_whole(number):
        raise ValueError(f"its {name} is {number:g}, and not a whole number from 0")
    return int(number)


def _number(element: Element, name: str, default: str = "") -> float:
    try:
        return float(text := element.get(name, default))
    except ValueError:
        raise ValueError(f"its {name} is {text[:30]!r}, and not a number") from None
