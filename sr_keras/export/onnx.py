"""Converts a network to ONNX. This needs the `onnx` extra."""

import json
from pathlib import Path
from typing import Any

import tensorflow as tf

from sr_keras.errors import InputError, first_line
from sr_keras.export.checking import check_runtime
from sr_keras.export.job import Job, Report
from sr_keras.export.tracing import quiet, trace
from sr_keras.graph.inference import with_finish
from sr_keras.runtimes.onnx import OnnxRuntime

OPSET = 17
INPUT, OUTPUT = "image", "large_image"  # ONNX does not let two tensors share a name.


def write(job: Job, path: Path) -> None:
    import onnx
    import tf2onnx

    graph = with_finish(job.graph, lambda levels: tf.clip_by_value(levels, 0, 255))
    shape = (1, *job.input_size, 3) if job.input_size else (None, None, None, 3)
    traced = trace(job, lambda image: tf.identity(graph(image), OUTPUT), tf.TensorSpec(shape, name=INPUT))
    try:
        with quiet("tf2onnx", "tensorflow"):
            model, _ = tf2onnx.convert.from_graph_def(
                traced.graph.as_graph_def(),
                input_names=[f"{INPUT}:0"],
                output_names=[f"{OUTPUT}:0"],
                tensors_to_rename={f"{name}:0": name for name in (INPUT, OUTPUT)},
                opset=OPSET,
            )
        onnx.checker.check_model(model)  # The converter passes on the operations that it does not know.
    except Exception as error:  # It has no error type of its own.
        raise _unconvertible(error) from error

    _name_sizes(model, job)
    entries = {key: value for key, value in job.metadata.items() if value is not None}
    onnx.helper.set_model_props(model, {k: v if isinstance(v, str) else json.dumps(v) for k, v in entries.items()})
    path.write_bytes(model.SerializeToString())


def check(job: Job, path: Path) -> Report:
    try:
        runtime = OnnxRuntime(path.read_bytes())
    except Exception as error:  # Nor has onnxruntime a common one.
        raise _unconvertible(error) from error
    return check_runtime(job, runtime, path.stat().st_size)


def _unconvertible(error: Exception) -> InputError:
    return InputError(
        f"The model cannot be converted to ONNX ({first_line(error)}). "
        "Write that step with other operations, or pass `--format savedmodel`."
    )


def _name_sizes(model: Any, job: Job) -> None:
    if job.input_size:
        return
    for tensor, prefix in ((model.graph.input[0], ""), (model.graph.output[0], "large_")):
        sizes = tensor.type.tensor_type.shape.dim
        del sizes[:]
        for name in ("batch", f"{prefix}height", f"{prefix}width"):
            sizes.add(dim_param=name)
        sizes.add(dim_value=3)
