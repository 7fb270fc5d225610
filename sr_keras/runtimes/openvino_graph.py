"""Hands a TensorFlow graph to OpenVINO."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from sr_keras.graph.freezing import freeze
from sr_keras.graph.stage_functions import StageFunction
from sr_keras.telemetry import import_silently


def convert(stage: StageFunction, feature_type: str, core: Any) -> Any:
    """An `openvino.Model` whose carried features are of `feature_type`, such as "bf16"."""

    def function(*arrays: tf.Tensor) -> list[tf.Tensor]:
        inputs = [_pinned(array) if index in stage.feature_inputs else array for index, array in enumerate(arrays)]
        results = stage.function(*inputs)
        if not stage.feature_outputs:
            return results
        return [_pinned(result) if result.shape.rank == 4 else result for result in results]

    ov, frozen = import_silently("openvino"), freeze(function, stage.inputs)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.pb"
        path.write_bytes(frozen.graph.as_graph_def().SerializeToString())
        read = core.read_model(path)
    inputs = [read.input(tensor.name).get_node() for tensor in frozen.inputs]
    outputs = [read.output(tensor.name).get_node() for tensor in frozen.outputs]
    model = ov.preprocess.PrePostProcessor(ov.Model(outputs, inputs))
    for index in stage.feature_inputs:
        model.input(index).tensor().set_element_type(getattr(ov.Type, feature_type))
    for index in stage.feature_outputs:
        model.output(index).tensor().set_element_type(getattr(ov.Type, feature_type))
    return model.build()


def _pinned(features: tf.Tensor) -> tf.Tensor:
    """`features` through an identity convolution.

    OpenVINO keeps channels last, and in half precision, only between convolutions. Without one at each end,
    a stage spends half its time changing layouts.
    """
    return tf.nn.depthwise_conv2d(features, np.ones((1, 1, features.shape[3], 1), "float32"), (1, 1, 1, 1), "SAME")
