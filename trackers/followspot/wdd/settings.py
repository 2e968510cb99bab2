"""WDD's settings. The defaults are ours; `preset="paper"` gives the paper's."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from followspot.settings import Settings

FeatureName = Literal["haar", "hog", "hsv", "rgb", "lab"]


class WddSettings(Settings):
    preset: Literal["default", "paper"] = "default"
    """`paper` takes the printed constants, and learns and moves whatever its status."""

    features: tuple[FeatureName, ...] = Field(("haar", "hsv"), min_length=1, max_length=2)
    """One feature or two, as a list or as text such as `hog+lab`."""
    haar_layout: Literal["pooled", "rectangles"] = "pooled"
    """Small edges summed in cells, which bear deformation, or 150 large patterns."""
    texture_cells: int = Field(6, ge=2, le=7)
    """Cells along a side for HOG and pooled Haar. More place the box better and bend less."""
    colour_cells: int = Field(3, ge=1, le=3)
    """Cells along a side for colour histograms. More keep the colours' layout, and cost time."""
    colour_bins: int = Field(8, ge=2, le=36)
    """Bins for each colour channel. More tell close colours apart, and mind the light more."""
    colour_inset: float = Field(0.1, ge=0, le=0.4)
    """The share of each side that colour histograms leave out. More sees less background."""

    relative_radii: bool = True
    """Whether radii and σ are in hundredths of the box's side, or in pixels."""
    search_radius: float = Field(100, ge=1, le=200)
    """How far candidates lie from the prediction. More follows faster motion, less densely."""
    positive_radius: float = Field(3, ge=0, le=50)
    """r0: positives lie within it. More bears drift, and places the box less exactly."""
    negative_inner_radius: float = Field(25, ge=1, le=100)
    """r1: negatives lie beyond it. Less calls near misses background."""
    negative_outer_radius: float = Field(100, ge=1, le=200)
    """r2: negatives lie within it. More learns farther clutter, less densely."""
    weight_sigma: float = Field(10, ge=0.1, le=100)
    """σ of the Gaussian weights (eq. 2). More is kinder to a box that is slightly off."""

    candidates: int = Field(200, ge=16, le=1000)
    """Gaussian candidates for each frame. More miss less, and cost time."""
    finalists: int = Field(16, ge=0, le=200)
    """Candidates that a linear screen passes on to sparse coding; 0 codes all, unscreened."""
    weight_groups: int = Field(3, ge=1, le=1000)
    """WN: how many of the highest distinct weights go on to be compared by error."""
    scale_step: float = Field(0.04, ge=0, le=0.2)
    """The spread of candidates' log size; 0 keeps the first size. More is quicker, and shakier."""
    momentum: float = Field(0.5, ge=0, le=1)
    """The share of the target's velocity that the prediction carries on."""
    recovery: bool = True
    """Whether a frame in doubt gets a second search farther away, which doubles its cost."""

    positives: int = Field(4, ge=1, le=64)
    """Positives in a group. There are as many groups as it takes to match the negatives."""
    negatives: int = Field(50, ge=8, le=600)
    """Negatives for each update. More cost time and memory."""
    target_atoms: int = Field(16, ge=2, le=64)
    """More hold more appearances, and cost time."""
    background_atoms: int = Field(24, ge=2, le=64)
    """More hold more clutter, and cost time."""
    sparsity: int = Field(3, ge=1, le=8)
    """Atoms in a code. More explain the target better, and other things too."""
    sweeps: int = Field(1, ge=0, le=20)
    """LC-KSVD iterations after an update, one a frame; 0 leaves raw samples as atoms."""

    updates: bool = True
    """Whether anything is learned after the first frame."""
    noise_alpha: float = Field(0.8, gt=0, le=1)
    """α of eq. 3: the share of frames whose noise energy asks for an update."""
    update_gap_frames: int = Field(3, ge=0, le=1000)
    """m: updates are more than this many frames apart. More saves time, and adapts later."""
    replacement_share: float = Field(0.2, ge=0, le=1)
    """Updates that replace a random group of positives, not the newest. More forgets sooner."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "haar_layout": "rectangles",
            "texture_cells": 4,
            "colour_cells": 1,
            "colour_bins": 36,
            "colour_inset": 0,
            "relative_radii": False,
            "search_radius": 25,
            "positive_radius": 4,
            "negative_inner_radius": 7,
            "negative_outer_radius": 15,
            "weight_sigma": 4,
            "candidates": 500,
            "finalists": 0,
            "weight_groups": 3,
            "scale_step": 0,
            "momentum": 0,
            "recovery": False,
            "positives": 49,  # a sample for each pixel of the disc, and of the ring
            "negatives": 564,
            "target_atoms": 24,
            "background_atoms": 24,
            "sparsity": 5,
            "sweeps": 3,
            "noise_alpha": 0.2,
            "update_gap_frames": 6,
            "replacement_share": 1,
        }
    }

    @field_validator("features", mode="before")
    @classmethod
    def _split_names(cls, given: Any) -> Any:
        return given.split("+") if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if len(set(self.features)) < len(self.features):
            raise ValueError("features must differ")
        if not self.positive_radius < self.negative_inner_radius <= self.negative_outer_radius:
            raise ValueError(
                "positive_radius < negative_inner_radius ≤ negative_outer_radius must hold"
            )
        if self.colour_cells**2 * self.colour_bins > 108:
            raise ValueError("colour_cells² × colour_bins is limited to 108")
        return self

    @property
    def positive_groups(self) -> int:
        """The static group and at least one dynamic one."""
        return max(self.negatives // self.positives, 2)
