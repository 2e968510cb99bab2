"""Draws wdd_noise.png: noise energy against its threshold while the target's looks change.

Run from the repository's root: python -m docs.figures.wdd_noise
"""

from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import followspot
from followspot import Box
from tests.scenes import backdrop, paste

FRAMES = 200
CHANGES = {"the pattern changes": (50, 100), "the light dims": (140, 160)}
SHOWN = (30, 75, 120, 150, 190)


def scene(index):
    target = Box(90 + 50 * np.sin(index / 30), 70, 48, 48)
    repainted, dimmed = (np.interp(index, span, (0, 1)) for span in CHANGES.values())
    before, after = (paste(backdrop((240, 180)), target, seed) for seed in (2, 7))
    light = 1 - 0.4 * dimmed
    return cv2.addWeighted(before, light * (1 - repainted), after, light * repainted, 0), target


def main():
    tracker = followspot.create("wdd", noise_alpha=0.2, update_gap_frames=6)
    boxes, noise, updates = [tracker.init(*scene(0)).box], [], []
    alpha = tracker.settings.noise_alpha
    for index in range(1, FRAMES):
        boxes.append(tracker.update(scene(index)[0]).box)
        noise.append([(cue.noise.latest, cue.noise.threshold(alpha)) for cue in tracker.model.cues])
        if tracker.model.frames_since_update == 0:
            updates.append(index)

    figure = Figure(figsize=(9, 5.6), layout="constrained")
    grid = figure.add_gridspec(3, len(SHOWN))
    for column, index in enumerate(SHOWN):
        axes = figure.add_subplot(grid[0, column], title=f"frame {index}", xticks=[], yticks=[])
        axes.imshow(scene(index)[0][..., ::-1])
        axes.add_patch(Rectangle(boxes[index][:2], *boxes[index][2:], fill=False, color="white"))
    for row, name in enumerate(("Haar-like", "HSV")):
        energy, threshold = np.array(noise)[:, row].T
        axes = figure.add_subplot(grid[row + 1, :], ylabel=name)
        axes.plot(range(1, FRAMES), energy, label="noise energy")
        axes.plot(range(1, FRAMES), threshold, "--", label="threshold")
        axes.plot(updates, energy[np.subtract(updates, 1)], "ko", markersize=4, label="update")
        for change, span in CHANGES.items():
            axes.axvspan(*span, color="0.9")
            axes.text(
                np.mean(span), 0.04, change, ha="center", transform=axes.get_xaxis_transform()
            )
        axes.set_ylim(bottom=0)
        if row == 0:
            axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    axes.set_xlabel("frame")
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)


if __name__ == "__main__":
    main()
