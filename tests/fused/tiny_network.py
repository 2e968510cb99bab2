"""An ONNX pair with NanoTrack's inputs and outputs, whose answers are known.

It takes anything red for the target, and always gives a box of the same size around a point.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CHANNELS = 48
SIDES_PX = (30.0, 34.0, 30.0, 34.0)


def _save(path, nodes, inputs, outputs, constants):
    def described(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    weights = [numpy_helper.from_array(np.float32(v), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, path.stem, described(inputs), described(outputs), weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    onnx.save(model, path)


def write_tiny_network(folder, log_odds_on_red=7.0, side_count=4):
    folder.mkdir(exist_ok=True)
    features = [1, CHANNELS, 16, 16]
    redness = np.zeros((CHANNELS, 3, 1, 1))
    redness[0, :, 0, 0] = (-0.5 / 255, -0.5 / 255, 1 / 255)
    pool = {"kernel_shape": (15, 15), "strides": (16, 16), "pads": (7,) * 4}
    _save(
        folder / "nanotrack_backbone.onnx",
        [
            helper.make_node("AveragePool", ["input"], ["pooled"], **pool),
            helper.make_node("Conv", ["pooled", "redness"], ["output"]),
        ],
        {"input": [1, 3, 255, 255]},
        {"output": features},
        {"redness": redness},
    )
    classes = np.zeros((2, CHANNELS, 1, 1))
    classes[1, 0] = log_odds_on_red + 6
    _save(
        folder / "nanotrack_head.onnx",
        [
            helper.make_node("Conv", ["input2", "classes", "class_bias"], ["output1"]),
            helper.make_node("Conv", ["input2", "nothing", "sides"], ["output2"]),
        ],
        {"input1": [1, CHANNELS, 8, 8], "input2": features},
        {"output1": [1, 2, 16, 16], "output2": [1, side_count, 16, 16]},
        {
            "classes": classes,
            "class_bias": (0, -6),
            "nothing": np.zeros((side_count, CHANNELS, 1, 1)),
            "sides": SIDES_PX[:side_count],
        },
    )
    return folder
