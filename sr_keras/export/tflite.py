"""Converts a network to TFLite with builtin operations only."""

import contextlib
import io
import tempfile
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from sr_keras import resize
from sr_keras.data.pairs import as_rgb
from sr_keras.data.pool import usable_pairs
from sr_keras.data.sets import SetName, open_set
from sr_keras.errors import InputError
from sr_keras.export.int8 import quantize as quantize_graph
from sr_keras.graph import int8
from sr_keras.graph.freezing import freeze
from sr_keras.graph.inference import with_finish
from sr_keras.graph.layer_graph import LayerGraph
from sr_keras.layers.base import Tensor
from sr_keras.models import NETWORKS
from sr_keras.synthetic import checkerboard, dead_leaves
from sr_keras.telemetry import import_silently

schema = import_silently("ai_edge_litert.schema_py_generated")
flatbuffer_utils = import_silently("ai_edge_litert.tools.flatbuffer_utils")

CALIBRATION_IMAGES, CALIBRATION_SIDE = 48, 96


def calibration_images(data: SetName, scale: int) -> list[np.ndarray]:
    """Low-resolution centre crops of images from all over the set."""
    examples = open_set(data, scale).examples
    crops = []
    for low, high, levels, _ in usable_pairs(examples[:: -(-len(examples) // CALIBRATION_IMAGES)], 4 * scale):
        low = resize.shrink(high, scale) if low is None else low
        top, left = (max(side - CALIBRATION_SIDE, 0) // 2 for side in low.shape[:2])
        crop = low[top : top + CALIBRATION_SIDE, left : left + CALIBRATION_SIDE]
        crops.append(resize.to_pixels(levels.to_network(as_rgb(crop))))
    if not crops:
        raise InputError(f"{data} has no readable image to calibrate on.")
    return crops


def convert(graph: LayerGraph, quantize: str, size: tuple[int, int] | None, samples: Sequence[np.ndarray]) -> bytes:
    is_int8 = quantize == "int8"
    graph = _rewritten(graph, samples if is_int8 else None, for_gpu=bool(size))

    def levels(pixels: Tensor) -> Tensor:
        return int8.rounded(pixels, 0, 255) if is_int8 else tf.clip_by_value(pixels, 0, 255)

    finished = with_finish(graph, levels)
    shape = (1, *(size or (None, None)), 3)
    frozen = freeze(lambda image: finished(levels(image) if is_int8 else image), [keras.KerasTensor(shape)])
    module = tf.Module()
    signature = tf.function(
        lambda image: {"image": frozen(image)[0]}, [tf.TensorSpec(shape, name="image")], autograph=False
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        tf.saved_model.save(module, folder, signature)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if quantize in ("float16", "int8"):
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if quantize == "float16":
            converter.target_spec.supported_types = [tf.float16]
        if quantize == "int8":
            converter.inference_input_type = converter.inference_output_type = tf.uint8
        content = converter.convert()
    return _with_int8_kernels(content) if quantize == "dynamic" else content


def _rewritten(graph: LayerGraph, samples: Sequence[np.ndarray] | None, *, for_gpu: bool) -> LayerGraph:
    """In 8 bits if there are `samples` to calibrate on, and within float16's range if it is `for_gpu`."""
    rewritten = graph
    if samples:
        ranges = int8.calibrate(graph, samples)
        rewritten = quantize_graph(rewritten, ranges)
        for network in NETWORKS.values():
            rewritten = network.rewrite_for_int8(rewritten, ranges)
    if for_gpu:
        harsh = [*(checkerboard(32, 32, cell) for cell in (1, 2, 3)), dead_leaves(32, 32)]
        harsh_ranges = int8.calibrate(graph, harsh)
        for network in NETWORKS.values():
            rewritten = network.rewrite_for_float16(rewritten, harsh_ranges)
    return rewritten


def _with_int8_kernels(content: bytes) -> bytes:
    """Dynamic-range quantisation of the trunk's convolutions. The converter would take the image's too."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    graph = model.subgraphs[0]
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        if code.builtinCode != schema.BuiltinOperator.CONV_2D:
            continue
        kernel = graph.tensors[operator.inputs[1]]
        outputs, height, width, inputs = kernel.shape
        trunk = (height, width) == (3, 3) and min(inputs, outputs) >= 8
        if trunk and kernel.type == schema.TensorType.FLOAT32:
            values = np.frombuffer(model.buffers[kernel.buffer].data, np.float32).reshape(kernel.shape)
            whole, steps = int8.quantize_kernel(np.moveaxis(values, 0, -1))
            data = np.moveaxis(whole, -1, 0).ravel().view(np.uint8)
            model.buffers[kernel.buffer].data, kernel.type = data, schema.TensorType.INT8
            kernel.quantization = schema.QuantizationParametersT()
            kernel.quantization.scale, kernel.quantization.zeroPoint = steps, np.zeros(outputs, np.int64)
            code.version = max(code.version, 5)  # The first with per-channel dynamic quantisation.
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
