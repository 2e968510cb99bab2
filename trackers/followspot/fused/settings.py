"""What a caller can change in `fused`."""

from pydantic import Field

from followspot.settings import Settings


class FusedSettings(Settings):
    recovery_looks: int = Field(4, ge=0, le=16)
    """Extra views searched in each unsure frame. More find a returning target sooner, and each
    costs about a third of a tracked frame. 0 searches only where the target was expected."""

    rigid: bool = False
    """Follow size alone, and keep the first box's aspect and angle. Faster, and steadier on
    objects that neither turn nor bend."""

    outline: bool = True
    """Fit the box to the pixels that match the first view, and have its colours and motion."""

    lookalikes: bool = True
    """Keep track of things that resemble the target, and never adopt one."""

    network_interval_frames: int = Field(4, ge=1, le=30)
    """With weights: the longest that the network waits. It runs sooner in doubt.
    Lower follows a changing shape more closely, and costs time."""
