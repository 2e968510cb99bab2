"""The layers of the fitted networks, which `python -m training` makes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from followspot.jit import kernel

FOLDER = Path(__file__).with_name("fitted")


class Layer(NamedTuple):
    """`weights` is (inputs, outputs); a convolution's has its rows and columns in front."""

    weights: Any
    bias: Any


class Fitted(NamedTuple):
    outline: Sequence[Layer]
    choice: Sequence[Layer]
    blend: Sequence[Layer]


@cache
def read_fitted(folder: Path = FOLDER) -> Fitted:
    def layers(name: str) -> list[Layer]:
        arrays = safetensors.numpy.load_file(folder / f"{name}.safetensors")
        return [Layer(arrays[f"{i}.weights"], arrays[f"{i}.bias"]) for i in range(len(arrays) // 2)]

    return Fitted(*map(layers, Fitted._fields))


def perceptron(layers: Sequence[Layer], inputs: Any, xp: ModuleType = np) -> Any:
    """`xp` is numpy, or the library that fits the layers."""
    for weights, bias in layers[:-1]:
        inputs = xp.tanh(inputs @ weights + bias)
    return inputs @ layers[-1].weights + layers[-1].bias


@kernel("f4[:, :, ::1](f4[:, :, ::1], f4[:, :, :, ::1], f4[::1], i8, i8, f4)")
def convolve(
    values: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    stride: int,
    dilation: int,
    floor: float,
) -> np.ndarray:
    """Channels last, padded with zeros. A `floor` of 0 rectifies the answer.

    Products go row by row: BLAS would spread larger ones over threads, and round differently.
    """
    rows, columns, channels = values.shape
    taps_y, taps_x, _, outputs = weights.shape
    pad_y = (dilation * (taps_y - 1) + 2 - stride) // 2
    pad_x = (dilation * (taps_x - 1) + 2 - stride) // 2
    matrix = weights.reshape(-1, outputs)
    answer = np.empty((rows // stride, columns // stride, outputs), np.float32)
    patches = np.empty((columns // stride, len(matrix)), np.float32)
    for row in range(len(answer)):
        for column in range(len(patches)):
            for tap_y in range(taps_y):
                y = row * stride + tap_y * dilation - pad_y
                for tap_x in range(taps_x):
                    x = column * stride + tap_x * dilation - pad_x
                    start = np.uint64((tap_y * taps_x + tap_x) * channels)
                    if 0 <= y < rows and 0 <= x < columns:
                        for k in range(np.uint64(channels)):
                            patches[column, start + k] = values[y, x, k]
                    else:
                        for k in range(np.uint64(channels)):
                            patches[column, start + k] = 0
        np.dot(patches, matrix, answer[row])
        for column in range(len(patches)):
            for k in range(outputs):
                answer[row, column, k] = max(answer[row, column, k] + bias[k], floor)
    return answer
