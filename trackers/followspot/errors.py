"""Every refusal is a `ValueError`, and leaves the tracker as it was."""


class BoxError(ValueError):
    """The box cannot be tracked."""


class FrameError(ValueError):
    """The pixels, or the numbers that come with them, are not a frame."""


class SettingsError(ValueError):
    """An unknown tracker, or a setting that is unknown or out of range."""


class SnapshotError(ValueError):
    """The bytes are not a snapshot that this release can open."""


class WeightsError(ValueError):
    """Model weights are missing, damaged, or not those that a snapshot was made with."""
