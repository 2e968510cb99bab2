"""What a caller can change in `MultiTracker`, and its limits."""

from pydantic import Field

from followspot.settings import Settings

MAX_DETECTIONS = 1024
MAX_TRACKS = 512
MAX_AGE_FRAMES = 63
MAX_LABEL_CHARACTERS = 200


class MultiSettings(Settings):
    start_confidence: float = Field(0.6, ge=0, le=1)
    """A detection this confident starts a track at once; a weaker one must be seen twice.
    Lower shows new objects sooner, and false ones too."""

    match_iou: float = Field(0.3, ge=0, le=1)
    """A detection that overlaps a free track of its class this much is always taken for it. Any
    other must fit its motion and looks. Lower forgives more, and confuses neighbours."""

    forget_after_frames: int = Field(90, ge=0, le=10**9)
    """A track unseen for longer ends. Higher gives more hidden objects their ids back, and costs
    a search on each frame."""

    full_trackers: int = Field(4, ge=0, le=16)
    """How many tracks may have the named tracker, while detections are rare or absent. Each
    follows more closely than a template does, and costs as much as a lone tracker. Marked
    tracks come first; detected ones get them only while there are enough for all."""

    max_tracks: int = Field(256, ge=1, le=MAX_TRACKS)
    """With this many, the least confident detections start none."""
