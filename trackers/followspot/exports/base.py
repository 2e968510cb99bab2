"""What every export takes, and the rules that several share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, ClassVar, NamedTuple

from followspot.box import Box
from followspot.keyframes.points import Origin, Point
from followspot.result import Status

DEFAULT_LABEL = "object"
MAX_LABEL_LENGTH = 200
_DECIMALS = 4
# XML cannot hold control characters, nor any file the bytes that were not text.
NOT_TEXT = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class ExportTarget(NamedTuple):
    id: int
    label: str | None
    point: Point


class ExportFrame(NamedTuple):
    """Attributes:
    image: gives the picture's file, for formats that hold it.
    own_name: that file's name, if the frame came from one.
    """

    number: int
    timestamp_s: float | None
    size_wh: tuple[int, int]
    targets: Sequence[ExportTarget]
    image: Callable[[], bytes] | None = None
    own_name: str | None = None

    @property
    def image_name(self) -> str:
        return self.own_name or f"frame_{self.number:06d}.jpg"

    def examples(self) -> Iterator[tuple[ExportTarget, Box]]:
        """The boxes that a detector may learn from, cut to the picture: none is a mere guess."""
        for target in self.targets:
            _, box, _, status, origin, _ = target.point
            if box and (status == Status.TRACKING or origin == Origin.INTERPOLATED):
                box = box.intersection(Box(0, 0, *self.size_wh))
                if box.w and box.h:
                    yield target, box


class Export(ABC):
    """Takes frames in order. `labelled` says that targets which begin later will have labels."""

    suffix: ClassVar[str]
    media_type: ClassVar[str] = "text/plain"

    def __init__(self, file: IO[bytes], labelled: bool = False) -> None:
        self._file, self._labelled = file, labelled
        self._last_frame: int | None = None

    def write(self, frame: ExportFrame) -> None:
        """Each frame is one write, so Ctrl-C splits no row."""
        self._put(self._text(frame))
        self._file.flush()  # a pipe's reader wants each frame at once
        self._last_frame = frame.number

    def close(self, frame_count: int = 0) -> None:
        """Ends the content, and leaves the file open. The video may go on to `frame_count`."""
        for text in self._ending(frame_count):
            self._put(text)
        self._file.flush()

    @abstractmethod
    def _text(self, frame: ExportFrame) -> str: ...

    def _ending(self, frame_count: int) -> Iterable[str]:
        return ()

    def _put(self, text: str) -> None:
        self._file.write(text.encode(errors="replace"))


class Classes:
    """Numbers labels from 0, as they appear."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def number_of(self, target: ExportTarget) -> int:
        return self.numbers.setdefault(target.label or DEFAULT_LABEL, len(self.numbers))


def check_label(label: str) -> None:
    if len(label) > MAX_LABEL_LENGTH or NOT_TEXT.search(label):
        raise ValueError(f"a label is one line of text, of at most {MAX_LABEL_LENGTH} characters")


def rounded(numbers: Iterable[float]) -> list[float]:
    return [round(float(number), _DECIMALS) + 0.0 for number in numbers]  # never -0.0
