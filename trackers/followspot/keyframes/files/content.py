"""What a file of keyframes says, checked as it is read."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from followspot.box import Box, BoxFormat, check_box
from followspot.errors import BoxError
from followspot.exports import check_label
from followspot.keyframes.stretches import Keyframe


def is_whole(number: float) -> bool:
    """Whether it can number a frame or a target."""
    return 0 <= number < 1e9 and number.is_integer()


class KeyframeFile:
    """Attributes:
    labels: of the targets that have one.
    left_out: how often each kind of entry was passed over.
    """

    def __init__(self, size_wh: tuple[int, int], box_format: BoxFormat) -> None:
        self.labels: dict[int, str] = {}
        self.left_out: Counter[str] = Counter()
        self._size_wh, self._box_format = size_wh, box_format
        self._boxes: dict[int, dict[int, Box | None]] = defaultdict(dict)

    @property
    def keyframes(self) -> dict[int, list[Keyframe]]:
        """In order, for each target that has a box."""
        return {
            target: [Keyframe(frame, boxes[frame]) for frame in sorted(boxes)]
            for target, boxes in sorted(self._boxes.items())
            if any(boxes.values())
        }

    @property
    def warnings(self) -> list[str]:
        never_seen = sum(not any(boxes.values()) for boxes in self._boxes.values())
        counts = self.left_out + Counter({"targets that have no box": never_seen})
        return [f"left out {kind}: {count}" for kind, count in counts.items()]

    def add(
        self, target: int, frame: int, values: Iterable[float] | None, drawn: bool = True
    ) -> None:
        """A box that cannot be tracked is a mistake if it was `drawn`, but trackers give some."""
        try:
            box = None if values is None else check_box(values, self._box_format, self._size_wh)
        except BoxError:
            if drawn:
                raise
            self.left_out["tracked boxes that are too small or too far out to start from"] += 1
            return
        if self._boxes[target].setdefault(frame, box) != box:
            raise ValueError(f"target {target} has another keyframe on frame {frame}: keep one")

    def name(self, target: int, label: str) -> None:
        check_label(label)
        if label and self.labels.setdefault(target, label) != label:
            raise ValueError(
                f"target {target} is labelled both {self.labels[target]!r} and {label!r}: "
                "give it one label, or give each object its own number"
            )
