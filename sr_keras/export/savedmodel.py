"""Writes a network as a SavedModel for TF Serving."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from google.protobuf import wrappers_pb2

from sr_keras.export.encoded import decode
from sr_keras.graph.freezing import freeze
from sr_keras.graph.inference import to_uint8
from sr_keras.graph.layer_graph import LayerGraph
from sr_keras.synthetic import dead_leaves


def write(graph: LayerGraph, folder: Path, max_pixels: int) -> None:
    shape = (None, None, None, 3)
    # Constant kernels let the runtime fuse and lay them out once. One function holds them for both signatures.
    frozen = freeze(lambda image: to_uint8(graph(tf.cast(image, tf.float32))), [keras.KerasTensor(shape, "uint8")])
    upscale = tf.function(lambda image: frozen(image)[0], [tf.TensorSpec(shape, tf.uint8)], autograph=False)

    @tf.function(input_signature=[tf.TensorSpec(shape, tf.uint8)], autograph=False)
    def serving_default(image: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"image": upscale(image)}

    def enlarge_file(content: tf.Tensor) -> tf.Tensor:
        return tf.io.encode_png(upscale(decode(content, max_pixels)[None])[0], compression=3)

    @tf.function(input_signature=[tf.TensorSpec((None,), tf.string)], autograph=False)
    def encoded(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"image_bytes": tf.map_fn(enlarge_file, image_bytes, parallel_iterations=1)}

    signatures = {"serving_default": serving_default, "encoded": encoded}
    tf.saved_model.save(tf.Module(), str(folder), {k: f.get_concrete_function() for k, f in signatures.items()})

    side = min(32, int(max_pixels**0.5))
    sample = dead_leaves(side, side)
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra" / "tf_serving_warmup_requests")) as records:
        records.write(_prediction_log("serving_default", "image", sample[None]))
        records.write(_prediction_log("encoded", "image_bytes", [tf.io.encode_png(sample).numpy()]))


def _prediction_log(signature: str, name: str, value: np.ndarray | list[bytes]) -> bytes:
    """TF Serving's `PredictionLog`. It is four nested fields, and its package would pin TensorFlow's version."""

    def field(number: int, payload: bytes) -> bytes:
        return bytes([number << 3 | 2]) + wrappers_pb2.BytesValue(value=payload).SerializeToString()[1:]

    model_spec = field(1, field(3, signature.encode()))
    inputs = field(2, field(1, name.encode()) + field(2, tf.make_tensor_proto(value).SerializeToString()))
    return field(6, field(1, model_spec + inputs))
