"""A detector's output in MOTChallenge's form, which counts frames and pixels from 1."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from followspot.box import MAX_COORDINATE_PX
from followspot_cli.console import CommandError, warn
from followspot_cli.evaluate.boxfiles import parse_numbers, read_text
from followspot_protocol.requests import MAX_DETECTIONS

Row = tuple[float, float, float, float, float, str | None]
"""x, y, w, h, the confidence and the class."""

MAX_BYTES = 256 * 2**20
_COLUMNS = "frame,id,left,top,width,height,confidence"
_HEADER = re.compile(
    r"\W*frame\w*\W+\w+\W+\w*(left|x)\w*\W+\w*(top|y)\w*\W+(\w*_)?w(idth)?\W+(\w*_)?h(eight)?\b.*",
    re.IGNORECASE,
)
_UNKNOWN = -1
# With ten columns, the eighth is a place in the world.
_COLUMNS_WITH_CLASS = (8, 9)


@dataclass(frozen=True)
class DetectionFile:
    """Frames count from 0 here.

    Attributes:
        runs: the frames that the detector is known to have run on, besides those with rows.
    """

    rows: dict[int, list[Row]]
    runs: range

    def on(self, frame: int) -> list[Row] | None:
        """None if the detector did not run."""
        return self.rows.get(frame, [] if frame in self.runs else None)

    @property
    def has_classes(self) -> bool:
        return any(label for rows in self.rows.values() for *_, label in rows)


def read_detections(path: Path, every: int | None = None) -> DetectionFile:
    """`every` says how often the detector ran, which is otherwise told from the rows."""
    if path.is_dir():
        raise CommandError(f"{path} is a folder: name the file, such as det/det.txt")
    if path.stat().st_size > MAX_BYTES:
        raise CommandError(f"{path} is past the limit of {MAX_BYTES // 2**20} MiB for detections")
    rows: dict[int, list[Row]] = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip(' \t,;"') or (not rows and _HEADER.fullmatch(line)):
            continue
        try:
            frame, row = _parse_row(line.strip())
            rows[frame].append(row)
            if len(rows[frame]) > MAX_DETECTIONS:
                raise ValueError(f"a frame is limited to {MAX_DETECTIONS} detections")
        except ValueError as error:
            raise CommandError(f"{path}, line {number}: {error}") from None
    if not rows:
        raise CommandError(f"{path} holds no detections: write lines of {_COLUMNS}")
    if all(max(row[2:4]) <= 1 for found in rows.values() for row in found):
        raise CommandError(f"the boxes in {path} look like normalised ones: give pixels")
    return DetectionFile(_with_chances(rows, path), _runs(sorted(rows), every))


def _parse_row(line: str) -> tuple[int, Row]:
    try:
        numbers = parse_numbers(line)
    except ValueError as error:
        raise ValueError(f"{error}. The columns are {_COLUMNS}") from None
    if not 6 <= len(numbers) <= 10:
        raise ValueError(f"expected {_COLUMNS} and up to three more, found {len(numbers)} numbers")
    frame, _, x, y, w, h, confidence, class_id = (*numbers, _UNKNOWN, _UNKNOWN)[:8]
    if not (frame >= 1 and frame.is_integer()):
        raise ValueError(f"the frame is {frame:g}, but MOTChallenge counts whole frames from 1")
    if not all(abs(number) < MAX_COORDINATE_PX for number in (x, y, w, h, confidence)):
        raise ValueError(f"a box and its confidence must lie within ±{MAX_COORDINATE_PX:,.0f}")
    if min(w, h) < 0:
        raise ValueError("the box has a negative width or height")
    has_class = len(numbers) in _COLUMNS_WITH_CLASS and class_id >= 0 and class_id.is_integer()
    return int(frame) - 1, (
        x - 1,
        y - 1,
        w,
        h,
        confidence,
        f"{class_id:.0f}" if has_class else None,
    )


def _with_chances(rows: dict[int, list[Row]], path: Path) -> dict[int, list[Row]]:
    """Some detectors, such as MOTChallenge's own DPM, give scores on a scale of their own."""
    scores = [row[4] for found in rows.values() for row in found if row[4] != _UNKNOWN]
    highest = max((1.0, *scores))
    if highest > 1:
        warn(f"the confidences in {path} reach {highest:g}, so they are divided by that")

    def chance(score: float) -> float:
        return 1.0 if score == _UNKNOWN else max(score / highest, 0.0)

    return {
        frame: [(x, y, w, h, chance(score), label) for x, y, w, h, score, label in found]
        for frame, found in rows.items()
    }


def _runs(frames: list[int], every: int | None) -> range:
    """A frame without rows may have had nothing to see. Only an even pace shows that it had."""
    if every:
        return range(frames[0] % every, 2**62, every)
    gaps = Counter(later - earlier for earlier, later in pairwise(frames))
    if not gaps or gaps[pace := math.gcd(*gaps)] < max(gaps.values()):
        return range(0)
    return range(frames[0], frames[-1], pace)
