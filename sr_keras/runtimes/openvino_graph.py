"""Hands a TensorFlow graph to OpenVINO."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from sr_keras.compiling import freeze
from sr_keras.graph.staging import Graph
from sr_keras.runtimes.openvino_core import core, openvino


def convert(graph: Graph, feature_type: str) -> Any:
    """An `openvino.Model` whose carried features are of `feature_type`, such as "bf16"."""

    def function(*arrays: tf.Tensor) -> list[tf.Tensor]:
        results = graph.function(*(_pinned(a) if i in graph.features[0] else a for i, a in enumerate(arrays)))
        return [_pinned(r) if graph.features[1] and r.shape.rank == 4 else r for r in results]

    ov, frozen = openvino(), freeze(function, graph.inputs)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.pb"
        path.write_bytes(frozen.graph.as_graph_def().SerializeToString())
        read = core().read_model(path)
    inputs = [read.input(tensor.name).get_node() for tensor in frozen.inputs]
    outputs = [read.output(tensor.name).get_node() for tensor in frozen.outputs]
    model = ov.preprocess.PrePostProcessor(ov.Model(outputs, inputs))
    for side, features in zip((model.input, model.output), graph.features, strict=True):
        for index in features:
            side(index).tensor().set_element_type(getattr(ov.Type, feature_type))
    return model.build()


def _pinned(features: tf.Tensor) -> tf.Tensor:
    """`features` through an identity convolution.

    OpenVINO keeps channels last, and in half precision, only between convolutions. Without one at each end,
    a stage spends half its time changing layouts.
    """
    return tf.nn.depthwise_conv2d(features, np.ones((1, 1, features.shape[3], 1), "float32"), (1, 1, 1, 1), "SAME")
