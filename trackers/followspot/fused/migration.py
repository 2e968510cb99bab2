"""Version 1 of the state, which snapshots of format 1 hold.

Its filters, colours, long memory and look-alikes are all still in use. What it did
not record starts at its usual value.
"""

import numpy as np

from followspot import state
from followspot.box import Box
from followspot.fused.measure.memory import Appearance
from followspot.fused.measure.sightings import Sighting
from followspot.fused.model import Model
from followspot.snapshot import MODEL_PREFIX
from followspot.state import Arrays

# The beginnings of keys, now and then. The first that fits is taken.
_RENAMED = {
    "surveyor.colour.first_likelihood": "proposer.trusted_colour.likelihood",
    "surveyor.trusted_colour.first_likelihood": "proposer.trusted_colour.likelihood",
    "surveyor.": "proposer.",
    "memory.views_taken": "verifier.checks",
    "memory.": "verifier.",
    "history.frames_learned": "proposer.frames_learned",
    "history.unseen_steps": "unseen_steps",
    "angle_rad": "target.angle_rad",
}
_TWIN_RIVALRY = 0.9


def from_version_1(model: Model, old: Arrays, box: Box) -> None:
    """Fill a blank model. `box` is the one that was last reported."""

    def read(key: str, like: object, low: float = -1e6, high: float = 1e6) -> np.ndarray:
        return np.asarray(state.read(old, MODEL_PREFIX + key, like, low, high))

    arrays = state.flatten(model)
    for key in arrays:
        now = next((start for start in _RENAMED if key.startswith(start)), None)
        if now and (then := MODEL_PREFIX + key.replace(now, _RENAMED[now], 1)) in old:
            arrays[key] = old[then]
    if f"{MODEL_PREFIX}learned.template" in old:
        (key,) = (key for key in arrays if key.endswith(".template"))
        arrays[key] = read("learned.template", arrays[key])

    match, trusted, likeness, cosine, vote, colour, contrast = read("verifier.usual", np.zeros(7))
    match, trusted = max(match, 0.02), max(trusted, 0.02)
    usual = Appearance(
        match**0.5, trusted**0.5, likeness, likeness / 2, cosine, 0.8 * cosine, cosine,
        vote, 0.85, colour, 0.9 * colour, contrast,
    )  # fmt: skip
    arrays |= {f"history.{key}": np.array(usual) for key in ("usual", "last", "recent")}
    arrays["surveyor.usual_match"] = np.array(match)
    arrays["surveyor.usual_trusted_match"] = np.array(trusted)

    first_wh, pose_wh, verified_wh = (
        read(key, np.zeros(2), 1)
        for key in ("shape.first_size_wh", "target.size_wh", "trusted.size_wh")
    )
    arrays["box"], arrays["first_box"] = np.array(box), np.array((0, 0, *first_wh))
    arrays["pose_area"] = np.array(Box.around(*box.center_xy, *pose_wh))
    arrays["verified_side"] = np.array(verified_wh.prod() ** 0.5)
    state.fill(model, arrays)

    places_xy = read("lookalikes.places_xy", np.zeros((6, 2)), -1e9, 1e9)
    for slot in np.flatnonzero(read("lookalikes.credit", np.zeros(6))):
        x, y = places_xy[slot].tolist()
        twin = Sighting(x, y, model.verified_side, credit=4, rivalry=_TWIN_RIVALRY)
        model.sightings.slots[slot] = twin
