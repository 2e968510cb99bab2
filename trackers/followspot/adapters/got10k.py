"""A tracker for the got10k toolkit's experiments."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from got10k.trackers import Tracker
from PIL.Image import Image

from followspot import DEFAULT_TRACKER, create
from followspot.adapters.annotations import nearest_trackable
from followspot.adapters.pillow import pixels_of


class Got10kTracker(Tracker):
    """Takes the arguments of `followspot.create`.

    The toolkit reuses any results stored under the same `name`, so give each variant its own.
    """

    def __init__(
        self, tracker: str = DEFAULT_TRACKER, *, name: str | None = None, **arguments: Any
    ) -> None:
        super().__init__(name or f"followspot-{tracker}", is_deterministic=True)
        self._tracker = create(tracker, **arguments)

    def init(self, image: Image, box: Iterable[float]) -> None:
        self._tracker.init(pixels_of(image), nearest_trackable(box, image.size))

    def update(self, image: Image) -> np.ndarray:
        return np.array(self._tracker.update(pixels_of(image)).box)
