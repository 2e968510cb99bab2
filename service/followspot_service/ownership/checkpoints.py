"""What the store has of a held session, and when it is due for more."""

from time import monotonic

from followspot_service.sessions.reports import Revisions
from followspot_service.settings import ServerSettings

_CHECKPOINT_BYTES = 64 * 2**20
"""Clients keep every frame since the last checkpoint, and raw frames are large."""


class Checkpoints:
    """Saves may overlap, and one that seems to fail may still land.

    Attributes:
        revisions: of the parts that the store is sure to have, as of `base_version`.
        stored_frame: the latest frame that it has.
        received_bytes: of frames since the latest save began.
    """

    def __init__(self, settings: ServerSettings, revisions: Revisions, next_frame: int) -> None:
        self._settings = settings
        self.revisions, self.base_version, self._version = revisions, 0, 0
        self.stored_frame = next_frame - 1 if next_frame else None
        self._restart(next_frame)

    def is_due(self, next_frame: int) -> bool:
        frames, settings = next_frame - self._saved_frames, self._settings
        if frames >= settings.checkpoint_frames or self.received_bytes >= _CHECKPOINT_BYTES:
            return True
        late = monotonic() - self._saved_at >= settings.checkpoint_interval_s
        return late and (frames > 0 or self._failed)

    def begin(self, revisions: Revisions, next_frame: int) -> int:
        """Gives the version of a save that has these parts."""
        self.revisions = dict(self.revisions.items() & revisions.items())
        self._restart(next_frame)
        self._version += 1
        return self._version

    def confirm(self, version: int, revisions: Revisions, next_frame: int) -> None:
        if version == self._version:
            self.revisions, self.base_version = revisions, version
        if next_frame:
            self.stored_frame = max(next_frame - 1, self.stored_frame or 0)

    def fail(self) -> None:
        self._failed = True

    def forget_parts(self) -> None:
        """The store has lost them, or their revisions have changed without them."""
        self.revisions = {}
        self._version += 1  # so that no save under way brings them back

    def _restart(self, next_frame: int) -> None:
        self._saved_at, self._saved_frames = monotonic(), next_frame
        self.received_bytes, self._failed = 0, False
