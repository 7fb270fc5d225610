"""Writes a network as a SavedModel for TF Serving.

Python writes the files, since on Windows TensorFlow cannot write into a folder whose name is not ASCII.
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import wrappers_pb2
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorflow.core.protobuf import saved_model_pb2

from sr_keras.export import encoded
from sr_keras.export.checking import check_runtime, failure
from sr_keras.export.job import Job, Report
from sr_keras.export.tracing import quiet, trace
from sr_keras.graph.inference import to_uint8
from sr_keras.runtimes.saved_model import METADATA, SavedModelRuntime
from sr_keras.synthetic import dead_leaves

_GRAPH = "saved_model.pb"


def write(job: Job, folder: Path) -> None:
    images = tf.TensorSpec((None, None, None, 3), tf.uint8)
    # One function holds the weights for both signatures.
    upscale = trace(job, lambda image: to_uint8(job.graph(tf.cast(image, tf.float32))), images)

    def enlarge_batch(image: tf.Tensor) -> tf.Tensor:
        return upscale(encoded.within_limit(image, tf.shape(image)[:3], job.max_pixels, "The request"))

    def enlarge_file(content: tf.Tensor) -> tf.Tensor:
        decoded = encoded.decode(content, job.max_pixels)
        return encoded.encode(upscale(decoded.pixels[None])[0], like=decoded)

    def enlarge_files(contents: tf.Tensor) -> tf.Tensor:
        return tf.map_fn(enlarge_file, contents, parallel_iterations=1)

    files = tf.TensorSpec((None,), tf.string)
    for_batches = tf.function(enlarge_batch, [images], autograph=False).get_concrete_function()
    for_files = tf.function(enlarge_files, [files], autograph=False).get_concrete_function()
    with tf.Graph().as_default() as graph, quiet("tensorflow"):
        signatures = {
            "serving_default": _signature("image", images, for_batches),
            "encoded": _signature("image_bytes", files, for_files),
        }
        meta = tf.compat.v1.train.export_meta_graph(graph=graph, strip_default_attrs=True)
    meta.meta_info_def.tags.append(tf.saved_model.SERVING)
    for name, signature in signatures.items():
        meta.signature_def[name].CopyFrom(signature)

    (folder / METADATA).parent.mkdir(parents=True)
    saved = saved_model_pb2.SavedModel(saved_model_schema_version=1, meta_graphs=[meta])
    (folder / _GRAPH).write_bytes(saved.SerializeToString())
    (folder / METADATA).write_text(json.dumps(job.metadata | {"max_pixels": job.max_pixels}, indent=1))
    sample = _sample(job)
    with (folder / "assets.extra" / "tf_serving_warmup_requests").open("wb") as file:
        records = RecordWriter(file)
        records.write(_prediction_log("serving_default", "image", sample[None]))
        records.write(_prediction_log("encoded", "image_bytes", [tf.io.encode_png(sample).numpy()]))


def check(job: Job, folder: Path) -> Report:
    content = (folder / _GRAPH).read_bytes()
    runtime = SavedModelRuntime(content, folder)
    report = check_runtime(job, runtime, sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()))

    sample = _sample(job)
    png = tf.io.encode_png(sample).numpy()
    (meta,) = saved_model_pb2.SavedModel.FromString(content).meta_graphs
    ends = meta.signature_def["encoded"]
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(meta.graph_def, name="")
        (large,) = session.run(ends.outputs["image_bytes"].name, {ends.inputs["image_bytes"].name: [png]})
    if np.abs(tf.io.decode_png(large).numpy().astype(int) - runtime(sample[None])[0]).max() > 1:
        raise failure("its two signatures disagree")
    return report


def _signature(name: str, spec: tf.TensorSpec, function: Callable[[tf.Tensor], tf.Tensor]) -> Any:
    """Adds `function` to the current graph. Its input and its output are both called `name`."""
    source = tf.compat.v1.placeholder(spec.dtype, spec.shape, name)
    return tf.compat.v1.saved_model.predict_signature_def({name: source}, {name: function(source)})


def _sample(job: Job) -> np.ndarray:
    side = min(32, math.isqrt(job.max_pixels))
    return dead_leaves(side, side)


def _prediction_log(signature: str, name: str, value: np.ndarray | list[bytes]) -> bytes:
    """TF Serving's `PredictionLog`. It is four nested fields, and its package would pin TensorFlow's version."""

    def field(number: int, payload: bytes) -> bytes:
        return bytes([number << 3 | 2]) + wrappers_pb2.BytesValue(value=payload).SerializeToString()[1:]

    model_spec = field(1, field(3, signature.encode()))
    inputs = field(2, field(1, name.encode()) + field(2, tf.make_tensor_proto(value).SerializeToString()))
    return field(6, field(1, model_spec + inputs))
