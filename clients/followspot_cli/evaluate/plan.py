"""What to run on each clip."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import followspot
from followspot_cli.console import CommandError
from followspot_cli.options import parse_settings

_COMMA_BEFORE_A_NAME = re.compile(r", *(?=\w+=)")  # other commas belong to a value, as in a list


@dataclass(frozen=True)
class TrackerSpec:
    """A tracker with its settings, and the name that tables give it."""

    label: str
    name: str
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str, shared: Sequence[str] = ()) -> "TrackerSpec":
        """Read NAME or NAME:SETTING=VALUE,SETTING=VALUE. Its settings replace `shared` ones."""
        name, _, listed = text.partition(":")
        if listed and "=" not in listed:
            raise CommandError(f"--tracker {text} has no value: write {name}:SETTING=VALUE")
        own = _COMMA_BEFORE_A_NAME.split(listed) if listed else []
        assignments = list({one.partition("=")[0]: one for one in [*shared, *own]}.values())
        label = f"{name}:{','.join(assignments)}" if assignments else name
        return cls(label, name, parse_settings(assignments))

    def create(self, seed: int = 0, weights: Path | None = None) -> followspot.Tracker:
        return followspot.create(self.name, seed=seed, weights=weights, **self.settings)


@dataclass(frozen=True)
class Plan:
    """Every tracker runs once with each seed.

    Attributes:
        real_time: whether a tracker misses the frames that arrive while it is busy.
        fps: the rate at which they then arrive, if not each clip's own.
    """

    trackers: tuple[TrackerSpec, ...]
    seeds: tuple[int, ...] = (0,)
    weights: Path | None = None
    max_frames: int | None = None
    real_time: bool = False
    fps: float | None = None

    @property
    def runs(self) -> list[tuple[TrackerSpec, int]]:
        return [(spec, seed) for spec in self.trackers for seed in self.seeds]
