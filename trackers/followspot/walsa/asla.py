"""ASLA, the baseline of both papers."""

from followspot.walsa.settings import ParticleSettings, WalsaSettings
from followspot.walsa.tracker import Model, WalsaTracker


class AslaTracker(WalsaTracker):
    name = "asla"
    settings_type = ParticleSettings

    def __init__(self, settings, seed):
        own = dict(
            scoring="aligned",
            patch_weighting=False,
            spatial_context=False,
            gate_low=-1,
            gate_high=1,
        )
        super().__init__(WalsaSettings(preset="paper", **own, **settings.model_dump()), seed)

    def _blank_model(self) -> Model:
        model = super()._blank_model()
        model.patches.l1_penalty = 0.01
        return model
