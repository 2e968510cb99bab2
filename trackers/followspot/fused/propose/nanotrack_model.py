"""NanoTrack (Chu, 2022), a small Siamese network, under ONNX Runtime."""

import hashlib
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from followspot.errors import WeightsError

TEMPLATE_PX, STRIDE_PX = 127, 16
SEARCH_PX, NARROW_PX = 255, 159
"""The crop that it was trained on, and one that fits a nearly right box in half the time."""
_SEARCH_POINTS = 16
_MAX_FILE_BYTES = 64 * 2**20


class Network:
    """Holds no state, so that one loaded model serves every tracker and thread."""

    def __init__(self, backbone: bytes, head: bytes, sha256: str) -> None:
        self.sha256 = sha256
        self._backbone = _session(_with_free_size(_parsed(backbone)))
        self._heads = {
            px: _session(_for_side(_parsed(head), px // STRIDE_PX + 1))
            for px in (SEARCH_PX, NARROW_PX)
        }
        template = self.embed(np.zeros((TEMPLATE_PX, TEMPLATE_PX, 3), np.uint8))
        self.template_shape = template.shape
        scores, sides, _ = self.match(template, np.zeros((SEARCH_PX, SEARCH_PX, 3), np.uint8))
        if scores.shape not in ((15, 15), (16, 16)) or sides.shape != (4, *scores.shape):
            raise ValueError("its outputs have other shapes")
        self.match(template, np.zeros((NARROW_PX, NARROW_PX, 3), np.uint8))

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """The features of a BGR crop; a template's is `TEMPLATE_PX` wide."""
        return self._backbone.run(None, {"input": _planes(crop)})[0]

    def match(self, template: np.ndarray, crop: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each grid point of a crop: the log-odds that it is on the target, its distances in
        pixels to the target's left, top, right and bottom, and its features.

        The crop is `SEARCH_PX` or `NARROW_PX` wide.
        """
        features = self.embed(crop)
        classes, sides = self._heads[len(crop)].run(None, {"input1": template, "input2": features})
        background, target = classes[0]
        return target - background, sides[0], features[0]


def load_network(folder: str | PathLike[str]) -> Network:
    paths = tuple(_only_file(Path(folder), part) for part in ("backbone", "head"))
    return _load(paths, tuple(path.stat().st_mtime_ns for path in paths))


def _only_file(folder: Path, part: str) -> Path:
    if not folder.is_dir():
        raise WeightsError(f"the weights folder {folder} does not exist")
    paths = list(folder.glob(f"nanotrack_{part}*.onnx"))
    if len(paths) != 1:
        raise WeightsError(
            f"{folder} must hold one nanotrack_{part}*.onnx and holds {len(paths)}: "
            "see docs/learned.md"
        )
    if paths[0].stat().st_size > _MAX_FILE_BYTES:
        raise WeightsError(f"{paths[0]} is far larger than NanoTrack's {part}")
    return paths[0]


@lru_cache(maxsize=4)
def _load(paths: tuple[Path, Path], _modified_ns: tuple[int, int]) -> Network:
    try:
        backbone, head = (path.read_bytes() for path in paths)
        return Network(backbone, head, hashlib.sha256(backbone + head).hexdigest())
    except ImportError as error:
        raise WeightsError("weights need ONNX Runtime: install followspot[learned]") from error
    except Exception as error:  # ONNX Runtime's and protobuf's errors share no narrower base
        cause = str(error).partition("\n")[0]
        raise WeightsError(
            f"{paths[0]} and {paths[1].name} do not load as a NanoTrack pair: {cause}"
        ) from error


def _parsed(file: bytes) -> Any:
    """The model without its recorded inner shapes, which hold for one input size only."""
    import onnx

    model = onnx.load_from_string(file)
    del model.graph.value_info[:]
    return model


def _with_free_size(model: Any) -> bytes:
    """The backbone's file fixes the input at the search crop's size, though the layers take any."""
    for tensor in (model.graph.input[0], model.graph.output[0]):
        for dimension in tensor.type.tensor_type.shape.dim[2:]:
            dimension.dim_param = f"{tensor.name}_side"
    return model.SerializeToString()


def _for_side(model: Any, points: int) -> bytes:
    """Likewise the head, which also has the side in the shapes that it gives its correlations."""
    import onnx

    constants = [
        a.t for node in model.graph.node if node.op_type == "Constant" for a in node.attribute
    ]
    for tensor in (*model.graph.initializer, *constants):
        if tensor.data_type == onnx.TensorProto.INT64 and list(tensor.dims) == [4]:
            shape = onnx.numpy_helper.to_array(tensor).copy()
            shape[2:] += (points - _SEARCH_POINTS) * (shape[2:] >= _SEARCH_POINTS - 1)
            tensor.CopyFrom(onnx.numpy_helper.from_array(shape, tensor.name))
    for tensor in (model.graph.input[1], *model.graph.output):
        for dimension in tensor.type.tensor_type.shape.dim[2:]:
            dimension.dim_value += points - _SEARCH_POINTS
    return model.SerializeToString()


def _session(model: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _planes(crop: np.ndarray) -> np.ndarray:
    return crop.transpose(2, 0, 1)[None].astype(np.float32, order="C")
