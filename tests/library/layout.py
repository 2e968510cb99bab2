"""The keys, types and shapes that each version of the stored state has.

`python -m tests.library.layout` records those of a new version. A recorded one never changes.
"""

import tempfile
from pathlib import Path

import followspot
from followspot import snapshot
from tests.fused.tiny_network import write_tiny_network
from tests.scenes import moving_target

FOLDER = Path(__file__).parent / "layouts"
PARTS = ("envelope", *followspot.TRACKERS, "multi")


def current_layout(part):
    """The file that should hold this part's layout, and that layout."""
    if part == "envelope":
        envelope, _ = _stored(followspot.create())
        return FOLDER / f"envelope-{snapshot.FORMAT_VERSION}.txt", _described(envelope)
    if part == "multi":
        tracks = followspot.MultiTracker()
        tracks.update(moving_target(1)[0][0], [(60, 80, 40, 48, 0.9)])
        identity, arrays = snapshot.unpack(tracks.snapshot())
        return FOLDER / f"multi-{identity.state_version}.txt", _described(arrays)
    plain = followspot.create(part)
    trackers = {"default": plain}
    if "paper" in plain.settings_type.presets:
        trackers["paper"] = followspot.create(part, preset="paper")
    with tempfile.TemporaryDirectory() as folder:
        with_weights = followspot.create(part, weights=write_tiny_network(Path(folder)))
    if with_weights.weights_sha256:
        trackers["weights"] = with_weights
    sections = (f"[{name}]\n{_described(_stored(one)[1])}" for name, one in trackers.items())
    return FOLDER / f"{part}-{plain.state_version}.txt", "\n".join(sections)


def _stored(tracker):
    (frame,), (box,) = moving_target(1)
    tracker.init(frame, box)
    return snapshot.split(snapshot.unpack(tracker.snapshot())[1])


def _described(arrays):
    return "".join(f"{key} {arrays[key].dtype} {arrays[key].shape}\n" for key in sorted(arrays))


if __name__ == "__main__":
    for path, layout in map(current_layout, PARTS):
        if not path.exists():
            path.write_text(layout)
