"""Fitted networks as the files that `followspot.fused.layers` reads."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from followspot.fused.layers import Fitted


def fold_folder(work: Path, fold: int) -> Path:
    """Holds the networks that never saw the fold."""
    return work / f"without-fold-{fold}"


def write_fitted(fitted: Fitted, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, layers in fitted._asdict().items():
        arrays = {
            f"{index}.{part}": np.ascontiguousarray(array, np.float32)
            for index, layer in enumerate(layers)
            for part, array in layer._asdict().items()
        }
        (folder / f"{name}.safetensors").write_bytes(safetensors.numpy.save(arrays))
