"""ASLA (Jia, Lu and Yang, 2012), the baseline of both papers, from WALSA's parts."""

from followspot.walsa.settings import ParticleSettings, WalsaSettings
from followspot.walsa.tracker import PatchTracker


class AslaTracker(PatchTracker[ParticleSettings]):
    """Non-negative L1 codes, equal patch weights, no context, and a new template every 5 frames."""

    name = "asla"
    settings_type = ParticleSettings
    l1_penalty = 0.01

    def _recipe(self) -> WalsaSettings:
        return WalsaSettings(
            preset="paper",
            scoring="aligned",
            patch_weighting=False,
            spatial_context=False,
            renewal_interval_frames=5,
            gate_low=-1,
            gate_high=1,
            **self.settings.model_dump(),
        )
