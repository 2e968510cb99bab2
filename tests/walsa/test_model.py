"""The appearance model against the paper's equations."""

import cv2
import numpy as np
import pytest

from followspot import Box, Frame
from followspot.features.patches import centred
from followspot.picture import Levels, Picture
from followspot.walsa.appearance import Appearance
from followspot.walsa.descriptors import FEATURE_LIMIT, gradient_map, intensity_map
from followspot.walsa.memory import slot_to_discard
from followspot.walsa.patch_model import Coding, PatchModel
from followspot.walsa.screen import Screen
from followspot.walsa.settings import WalsaSettings
from tests.scenes import backdrop, paste

BOX = Box(128, 96, 64, 64)
SCENE = paste(backdrop(), BOX)


def picture(pixels):
    return Picture(Frame(pixels), pixels.shape[1::-1], Levels())


def gradients(pixels):
    return gradient_map(picture(pixels), BOX.grown(3), (128, 128))


def grey_levels(pixels):
    return intensity_map(picture(pixels), BOX.grown(3), (192, 192))


def taught(lessons=1, **given):
    appearance = Appearance.blank(WalsaSettings(preset="paper", **given), "intensity", None)
    teach(appearance, SCENE, lessons)
    return appearance


def teach(appearance, pixels, lessons):
    for _ in range(lessons):
        appearance.learn(picture(pixels), grey_levels(pixels), BOX, np.random.default_rng(0))


def test_weights_and_pooling_are_equations_3_to_5():
    aligned, errors = np.random.default_rng(0).random((2, 4, 9))
    weights = np.exp(-errors / 0.2) / np.exp(-errors / 0.2).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(Coding(aligned, errors).pooled(0.2), weights * aligned)
    np.testing.assert_allclose(Coding(aligned, errors).weights(np.inf), 1 / 9)


def test_the_template_is_coded_by_its_own_patches_and_a_shifted_box_by_others():
    model, features = PatchModel.blank(), gradients(SCENE)
    model.templates[:] = features.views(centred(BOX), model.side)
    model.rebuild()
    boxes = np.vstack((centred(BOX), centred(BOX.moved(16, 0))))
    coding = model.code(features.views(boxes, model.side))
    np.testing.assert_allclose(coding.aligned[0], 1, atol=1e-4)
    np.testing.assert_allclose(coding.errors[0], 0, atol=1e-4)
    assert coding.errors[1].reshape(3, 3)[:, :2].max() < 1e-3
    assert coding.aligned[1].reshape(3, 3)[:, :2].max() < 0.01


def test_a_view_that_is_known_as_background_earns_nothing():
    model = PatchModel.blank(background=1)
    model.templates[:] = gradients(SCENE).views(centred(BOX), 8)
    rival = gradients(paste(SCENE, (128, 96, 64, 20), seed=9)).views(centred(BOX), 8)
    model.rebuild()
    assert model.code(rival).aligned[0, 3:6].min() > 0.5
    model.background[:] = rival
    model.rebuild()
    assert model.code(rival).aligned[0, :6].max() < 0.01


def test_the_score_is_equation_11_on_five_separate_boxes():
    appearance, features = taught(), grey_levels(SCENE)
    box = BOX.moved(3, -2)
    shifts = (0, 0), (0, -16), (0, 16), (-16, 0), (16, 0)
    views = features.views(np.vstack([centred(box.moved(*shift)) for shift in shifts]), 32)
    pooled = appearance.patches.code(views).pooled(appearance.settings.weight_sigma)
    own, *around = np.linalg.norm(appearance.reference - pooled, axis=1)
    assert appearance.rate(features, centred(box)).scores == pytest.approx([sum(around) - own])
    alone = taught(spatial_context=False).rate(features, centred(box))
    assert alone.scores == pytest.approx([-own])


@pytest.mark.parametrize(
    ("given", "renewed"),
    [
        ({"gate_low": 0.65, "gate_high": 1.0}, True),
        ({"gate_low": 0.3, "gate_high": 0.4}, False),
        ({"gate": "all", "gate_low": 0.65, "gate_high": 1.0}, True),
        ({"gate": "all", "gate_low": 0.65, "gate_high": 0.85}, False),
        ({"gate_low": 1.0, "gate_high": 1.0}, False),
        ({"gate_low": -1.0, "gate_high": 1.0, "temporal_context": False}, False),
    ],
)
def test_templates_are_renewed_only_through_the_gate(given, renewed):
    appearance = taught(10, **given)
    before = appearance.patches.templates.copy()
    teach(appearance, paste(SCENE, (128, 96, 64, 20), seed=9), 10)
    changed = np.abs(appearance.patches.templates - before).max(axis=(1, 2, 3))
    assert (changed[-1] > 0.1) == renewed
    assert changed[0] == 0


def test_the_paper_preset_learns_a_change_that_plain_cosines_cannot_see():
    changed = paste(SCENE, (128, 96, 64, 20), seed=9)
    dull_scene, dull_changed = (pixels // 2 + 100 for pixels in (SCENE, changed))
    preset, literal = taught(0), taught(0, gate="all")
    for appearance in (preset, literal):
        teach(appearance, dull_scene, 10)
        teach(appearance, dull_changed, 10)
    assert np.ptp(preset.patches.templates, axis=0).max() > 0.1
    assert np.ptp(literal.patches.templates, axis=0).max() == 0


def test_the_reference_is_coded_with_the_new_templates_and_kept_while_the_gate_is_shut():
    appearance = taught(10, gate_low=-1, gate_high=1)
    covered = paste(SCENE, (128, 96, 64, 20), seed=9)
    teach(appearance, covered, 5)
    view = appearance.view(grey_levels(covered), BOX)
    expected = appearance.patches.code(view[None]).pooled(appearance.settings.weight_sigma)[0]
    np.testing.assert_array_equal(appearance.reference, expected)
    appearance.settings = WalsaSettings(preset="paper", gate_low=-1, gate_high=-1)
    teach(appearance, backdrop(), 1)
    np.testing.assert_array_equal(appearance.reference, expected)


def test_a_new_template_is_the_reconstruction_and_not_the_occluded_view():
    appearance = taught(10, gate_low=-1, gate_high=1)
    teach(appearance, paste(SCENE, (128, 96, 64, 20), seed=9), 1)
    first, *_, newest = appearance.patches.templates
    np.testing.assert_allclose(newest, first, atol=1e-4)


def test_newer_templates_are_discarded_more_often_and_the_first_never():
    random = np.random.default_rng(0)
    counts = np.bincount([slot_to_discard(10, random) for _ in range(4500)], minlength=10)
    assert counts[0] == 0
    np.testing.assert_allclose(counts, 100 * np.arange(10), atol=70)


def test_gradient_features_are_plain_numpys():
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    pixels = cv2.GaussianBlur(pixels, (3, 3), 0)
    values = gradient_map(picture(pixels), Box(0, 0, 32, 32), (32, 32)).values

    def pooled(planes):
        halved = planes.reshape(16, 2, 16, 2, -1).mean(axis=(1, 3))
        return cv2.GaussianBlur(halved, (3, 3), 0)

    grey = np.pad(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY).astype(float), 1, "reflect")
    slope = (grey[1:-1, 2:] - grey[1:-1, :-2] + 1j * (grey[2:, 1:-1] - grey[:-2, 1:-1]))[..., None]
    off_by = np.abs(np.angle(slope * np.exp(-1j * np.pi / 6 * np.arange(12)))) / (np.pi / 6)
    signed = pooled(np.abs(slope) * np.maximum(1 - off_by, 0))
    unsigned = signed[..., :6] + signed[..., 6:]
    gain = cv2.blur(16 + np.square(unsigned).sum(axis=2), (7, 7))[..., None] ** -0.5
    edges = np.minimum(signed * gain, 0.4)
    expected = edges + 0.25 * np.tile(np.minimum(unsigned * gain, 0.4), 2)
    np.testing.assert_allclose(values[..., :12], expected, atol=2e-3)
    np.testing.assert_allclose(values[..., 15], 0.15 * edges.sum(axis=2), atol=2e-3)
    blue, green, red = np.moveaxis(pooled(pixels.astype(float)), 2, 0)
    colours = np.dstack((red - green, (red + green) / 2 - blue))
    np.testing.assert_allclose(values[..., 13:15], 0.4 * colours / (abs(colours) + 40), atol=0.01)
    assert np.abs(values).max() < FEATURE_LIMIT


@pytest.mark.parametrize("shift_xy", [(0, 0), (25, -9), (-40, 33)])
def test_the_screen_finds_a_shift_to_within_a_quarter_of_a_cell(shift_xy):
    screen = Screen()
    screen.fit_window(BOX)

    def window(pixels):
        return gradient_map(picture(pixels), screen.window(BOX), (128, 128))

    screen.learn(window(SCENE), BOX, first=True)
    best = screen.peaks(window(paste(backdrop(), BOX.moved(*shift_xy))), BOX)[0]
    assert best.box == pytest.approx(BOX.moved(*shift_xy), abs=screen.window(BOX).w / 32 / 4)
