"""Converts a network to TFLite with builtin operations only."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from sr_keras.errors import InputError, UsageError, first_line
from sr_keras.export import CALIBRATED, full_int8, gpu, int8, pictures
from sr_keras.export.checking import check_runtime
from sr_keras.export.flatbuffer import Flatbuffer
from sr_keras.export.job import Job, Report
from sr_keras.export.tracing import quiet, trace
from sr_keras.graph.inference import with_finish
from sr_keras.graph.int8 import rounded
from sr_keras.graph.keras_internals import is_functional
from sr_keras.graph.layer_graph import LayerGraph
from sr_keras.layers.base import Tensor
from sr_keras.models import NETWORKS
from sr_keras.runtimes.litert import LiteRtRuntime


def write(job: Job, path: Path) -> None:
    is_int8 = job.quantize in CALIBRATED
    if is_int8 and not is_functional(job.model):
        raise UsageError(
            f"{job.quantize} needs a functional model, and this one has a `call` of its own. Pass `--quantize dynamic`."
        )

    def levels(pixels: Tensor) -> Tensor:
        return rounded(pixels, 0, 255) if is_int8 else tf.clip_by_value(pixels, 0, 255)

    image = tf.TensorSpec((1, *(job.input_size or (None, None)), 3))
    batches = pictures.calibration_batches(job.photos) if is_int8 else []
    graph = with_finish(_rewritten(job, batches), levels)
    function = trace(job, lambda image: graph(levels(image) if is_int8 else image), image)
    file = _convert(job, function)
    if job.quantize == "full-int8" and file.float_operations():
        file = _convert(job, function, batches)
    if job.quantize == "dynamic":
        file.quantize_trunk_kernels()
    if job.quantize == "full-int8" and (left := file.float_operations()):
        raise InputError(f"full-int8 cannot hold this model's {', '.join(left)}. {_integer_cure(job)}")
    file.name_ends("image")
    verdict = gpu.judge(file, has_fixed_size=bool(job.input_size), quantize=job.quantize)
    file.add_metadata(job.metadata | verdict._asdict())
    path.write_bytes(bytes(file))


def check(job: Job, path: Path) -> Report:
    content = path.read_bytes()
    report = check_runtime(job, LiteRtRuntime(content), len(content))
    metadata = Flatbuffer(content).metadata()
    report.runs_on, report.gpu_rejects = metadata["runs_on"], metadata["gpu_rejects"]
    return report


def _rewritten(job: Job, batches: Sequence[np.ndarray]) -> LayerGraph:
    """The graph with its 8-bit tensors marked, and within float16's range if a GPU could take it."""
    graph = job.graph
    if job.quantize == "full-int8":
        for network in NETWORKS.values():
            graph = network.rewrite_for_full_int8(graph)
        return full_int8.quantize(graph, batches)
    if job.input_size:
        for network in NETWORKS.values():
            graph = network.rewrite_for_float16(graph)
    return int8.quantize(graph, batches) if job.quantize == "int8" else graph


def _convert(job: Job, function: Any, batches: Sequence[np.ndarray] = ()) -> Flatbuffer:
    """With `batches`, the converter calibrates the tensors that are not marked: those within a user's layers."""
    try:
        with quiet("absl", "tensorflow"):
            # Not through a SavedModel: on Windows, TensorFlow cannot write into every temporary folder.
            converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
            if job.quantize in ("float16", *CALIBRATED):
                converter.optimizations = [tf.lite.Optimize.DEFAULT]
            if job.quantize == "float16":
                converter.target_spec.supported_types = [tf.float16]
            if job.quantize in CALIBRATED:
                converter.inference_input_type = converter.inference_output_type = tf.uint8
            if batches:
                size = job.input_size or (pictures.CROP_SIDE, pictures.CROP_SIDE)
                images = [image for batch in batches for image in batch[:8]]
                converter.representative_dataset = lambda: ([pictures.resized(own, *size)[None]] for own in images)
            return Flatbuffer(converter.convert())
    except Exception as error:  # The converter's own error type is private, and its calibrator raises others.
        if missing := sorted(set(re.findall(r"'tf\.(\w+)' op is neither", str(error)))):
            raise InputError(
                f"TFLite has no builtin operation for this model's {', '.join(missing)}. "
                "Write that step with other operations, or pass `--format savedmodel`."
            ) from error
        cure = _integer_cure(job) if job.quantize == "full-int8" else "Try `--input-size`, or another `--format`."
        raise InputError(f"The model cannot be converted to TFLite ({first_line(error)}). {cure}") from error


def _integer_cure(job: Job) -> str:
    return "Pass `--quantize int8`." if job.input_size else "Pass `--input-size HEIGHTxWIDTH`, or `--quantize int8`."
