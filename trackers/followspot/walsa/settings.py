"""WALSA's settings, and its two presets."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from followspot.settings import Settings


class ParticleSettings(Settings):
    """What WALSA and ASLA share. The defaults are the WALSA paper's."""

    particles: int = Field(600, ge=8, le=1200)
    """Boxes drawn for each frame. More place the box better, and cost time in proportion."""
    position_sigma_px: float = Field(6.0, gt=0, le=100)
    """Spread of the particles' centres, without screening. More follows faster targets."""
    scale_sigma: float = Field(0.01, ge=0, le=0.2)
    """Spread of the particles' size, as a share of it. More follows faster zooms, with jitter."""
    aspect_sigma: float = Field(0.0, ge=0, le=0.2)
    """The same for the ratio of width to height; 0 keeps the first box's shape."""
    error_penalty: float = Field(0.01, gt=0, le=10)
    """λ of eq. 7 and 9: a feature further than this from the subspace counts as occluded."""


class WalsaSettings(ParticleSettings):
    preset: Literal["default", "paper"] = "default"
    """`paper` sets all else as printed, and learns whatever the status."""
    search: Literal["screened", "exhaustive"] = "screened"
    """`screened` codes a few particles, on gradients and colour, at the peaks of a linear
    template. `exhaustive` codes all particles, on grey levels, around the last box."""
    particles: int = Field(24, ge=8, le=1200)
    scale_sigma: float = Field(0.03, ge=0, le=0.2)
    aspect_sigma: float = Field(0.02, ge=0, le=0.2)
    error_penalty: float = Field(0.1, gt=0, le=10)
    scoring: Literal["aligned", "reference"] = "aligned"
    """`aligned` sums the weighted aligned coefficients; `reference` is eq. 11."""
    patch_weighting: bool = True
    """Trust a patch less when it is badly reconstructed (eq. 3)."""
    weight_sigma: float = Field(0.5, ge=0.001, le=100)
    """σ of eq. 3. Less ignores occluded patches more firmly, and leans on fewer patches."""
    spatial_context: bool = True
    """Hold a box's likeness to the four regions around the target against it."""
    temporal_context: bool = True
    """Renew templates from the subspace of past results. Without it the first ten stay."""
    gate: Literal["nearest", "all"] = "nearest"
    """Whose similarity to a result must lie between the bounds for it to become a template."""
    gate_low: float = Field(0.5, ge=-1, le=1)
    """A result less similar than this is not learned. Less adapts further, and drifts sooner."""
    gate_high: float = Field(0.9, ge=-1, le=1)
    """A result more similar than this adds nothing new. More renews templates more often."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": ParticleSettings().model_dump()
        | {
            "search": "exhaustive",
            "scoring": "reference",
            "weight_sigma": 0.1,
            "gate": "all",
            "gate_low": 0.65,
            "gate_high": 0.85,
        }
    }
