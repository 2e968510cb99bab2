"""Draws walsa_weights.png: WALSA's patch weights while a bar passes in front of its target.

Run from the repository's root: python -m docs.figures.walsa_weights
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import followspot
from followspot import Box
from tests.scenes import backdrop, paste

FRAMES = 110
SHOWN = (5, 22, 33, 83, 105)
COLUMNS = ("left", "middle", "right")


def scene(index):
    target = Box(50 + index, 60, 64, 64)
    return paste(paste(backdrop((280, 184)), target), (127, 0, 20, 184), seed=5), target


def main():
    tracker = followspot.create("walsa")
    results, weights = [tracker.init(*scene(0))], [tracker.inspect().patch_weights]
    for index in range(1, FRAMES):
        results.append(tracker.update(scene(index)[0]))
        weights.append(tracker.inspect().patch_weights)

    figure = Figure(figsize=(9, 5.6), layout="constrained")
    grid = figure.add_gridspec(3, len(SHOWN), height_ratios=(1.1, 1, 1.2))
    for column, index in enumerate(SHOWN):
        frame, target = scene(index)
        box, status = results[index].box, results[index].status
        left, top, right, bottom = target.grown(1.7).xyxy
        axes = figure.add_subplot(grid[0, column], title=f"frame {index}: {status}")
        axes.imshow(frame[..., ::-1])
        axes.add_patch(Rectangle(box[:2], box.w, box.h, fill=False, color="white", linewidth=2))
        axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[])
        axes = figure.add_subplot(grid[1, column], xticks=[], yticks=[])
        axes.imshow(weights[index], cmap="Blues", vmin=0.04, vmax=0.24)
        for (y, x), weight in np.ndenumerate(weights[index]):
            axes.text(x, y, f"{weight:.2f}", ha="center", va="center")
    axes = figure.add_subplot(grid[2, :], xlabel="frame", ylabel="share of the weight")
    axes.plot(np.sum(weights, axis=1), label=[f"{name} patches" for name in COLUMNS])
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)


if __name__ == "__main__":
    main()
