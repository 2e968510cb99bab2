"""The fitted outline network, on a scene that it was not fitted to."""

import numpy as np
import pytest

import followspot
from followspot import Box
from followspot.fused.propose.protocol import Source
from followspot.fused.propose.stage import propose
from followspot.picture import Levels, Picture
from tests.scenes import backdrop, paste

START = Box(130, 90, 50, 60)


def reading(frame, first_box=START, around=START):
    """What the outline proposer makes of `frame` around a box, after a first frame with START."""
    tracker = followspot.create()
    tracker.init(paste(backdrop(), START), first_box)
    picture = Picture(followspot.Frame(frame), (320, 240), Levels())
    search, (peak, *_) = propose(tracker.model, tracker.settings, picture, tracker._expect(1))
    outline = tracker.model.proposers[-1]
    (proposal,) = outline.propose(search, [peak._replace(box=around)])
    assert proposal.source is Source.OUTLINE
    return proposal.box, search.notes[Source.OUTLINE][0].log_odds


@pytest.mark.parametrize(
    "around", [START.moved(10, -9), START.grown(1.3), START.grown(0.75), START._replace(w=68)]
)
def test_a_wrong_box_is_drawn_to_the_target(around):
    box, _ = reading(paste(backdrop(), START), around=around)
    assert box.iou(START) > 0.85


def test_a_box_on_part_of_the_target_stays_on_that_part():
    half = START._replace(h=30)
    box, _ = reading(paste(backdrop(), START), half, around=START._replace(h=42))
    assert box.iou(half) > 0.75


@pytest.mark.parametrize("shown", [backdrop(), paste(backdrop(), START.grown(1.5), seed=9)])
def test_anything_else_in_the_targets_place_scores_lower(shown):
    assert reading(shown)[1] < 1 < 2 < reading(paste(backdrop(), START))[1]


def test_a_state_without_a_first_view_takes_the_next_one():
    frame, tracker = paste(backdrop(), START), followspot.create()
    tracker.init(frame, START)
    outline = tracker.model.proposers[-1]
    first_maps = outline.first_maps
    outline.started, outline.first_maps = False, np.zeros_like(first_maps)
    assert tracker.update(frame).status == "tracking"
    assert outline.started
    assert np.abs(outline.first_maps - first_maps).mean() < 0.1
