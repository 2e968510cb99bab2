"""WALSA's settings, and its two presets."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from followspot.settings import Settings

_Particles = Annotated[
    int,
    Field(ge=8, le=800, description="Boxes coded in a frame. More jitter less, and cost more."),
]
_ScaleSigma = Annotated[
    float,
    Field(
        ge=0,
        le=0.2,
        description="Spread of the particles' size, as a share of it. "
        "More follows faster zooms, with more jitter.",
    ),
]
_AspectSigma = Annotated[
    float,
    Field(
        ge=0,
        le=0.2,
        description="Spread of width against height, as a share. 0 keeps the first box's shape.",
    ),
]
_ErrorPenalty = Annotated[
    float,
    Field(
        gt=0,
        le=10,
        description="λ of eq. 7 and 9. A feature further than this from the subspace counts as "
        "occluded, so less keeps occluders out of templates, and real changes too.",
    ),
]


class ParticleSettings(Settings):
    """What WALSA and ASLA share. The defaults are the WALSA paper's."""

    particles: _Particles = 600
    position_sigma_px: float = Field(6.0, gt=0, le=100)
    """Spread of the particles' centres in an exhaustive search. More follows faster targets."""
    scale_sigma: _ScaleSigma = 0.01
    aspect_sigma: _AspectSigma = 0.0
    error_penalty: _ErrorPenalty = 0.01


class WalsaSettings(ParticleSettings):
    """The defaults track best. `preset="paper"` replaces them with the paper's."""

    preset: Literal["default", "paper"] = "default"
    """`paper` takes its defaults from the paper, and moves and learns whatever the status."""
    search: Literal["screened", "exhaustive"] = "screened"
    """`screened` codes a few particles, on gradients and colour, at the peaks of a linear
    template. `exhaustive` codes all particles, on grey levels, around the last box, and needs
    hundreds of them."""
    particles: _Particles = 16
    scale_sigma: _ScaleSigma = 0.03
    aspect_sigma: _AspectSigma = 0.02
    error_penalty: _ErrorPenalty = 0.1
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
    renewal_interval_frames: int = Field(2, ge=1, le=1000)
    """How often a result is offered as a template. Less adapts sooner, and costs more."""
    gate: Literal["nearest", "all"] = "nearest"
    """What must lie between the bounds for a result to become a template. `nearest`: its cosine
    with the most similar template, means removed. `all`: its plain cosine with every template,
    which seldom happens."""
    gate_low: float = Field(0.4, ge=-1, le=1)
    """A result less similar than this is not learned. Less adapts further, and drifts sooner."""
    gate_high: float = Field(0.8, ge=-1, le=1)
    """A result more similar than this adds nothing new. More renews templates more often."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": ParticleSettings().model_dump()
        | {
            "search": "exhaustive",
            "scoring": "reference",
            "weight_sigma": 0.1,
            "renewal_interval_frames": 1,
            "gate_low": 0.65,
            "gate_high": 0.85,
        }
    }

    @property
    def has_background_atoms(self) -> bool:
        """Eq. 11 has its own use for the context regions; otherwise they join the dictionary."""
        return self.spatial_context and self.scoring == "aligned"

    @model_validator(mode="after")
    def _check_gate(self) -> Self:
        if self.gate_low > self.gate_high:
            raise ValueError("gate_low must not be above gate_high")
        return self
