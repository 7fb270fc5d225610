"""Exported files as contestants: sr-keras's, and Keras's own export of the model as it was trained."""

import os
from pathlib import Path

import numpy as np

from benchmarks.race import Work


def exporting(model: str, format: str, out: Path, **options: object) -> Work:
    from sr_keras.export import export

    return lambda: export(model, format, out, overwrite=True, **options).size


def keras_exporting(model: str, format: str, out: Path, side: int) -> Work:
    import tensorflow as tf

    import sr_keras

    signature = [tf.TensorSpec((1, side, side, 3))]
    return lambda: sr_keras.load(model).export(str(out), format=format, input_signature=signature, verbose=False)


def tflite(path: Path, image: np.ndarray) -> Work:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=os.cpu_count())
    (source,), (target,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(source["index"], (1, *image.shape))
    interpreter.allocate_tensors()

    def work() -> object:
        interpreter.set_tensor(source["index"], image[None].astype(source["dtype"]))
        interpreter.invoke()
        return interpreter.get_tensor(target["index"]).shape

    return work


def onnx(path: Path, image: np.ndarray) -> Work:
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    feed = {session.get_inputs()[0].name: image[None].astype("float32")}
    return lambda: session.run(None, feed)[0].shape


def savedmodel(path: Path, image: np.ndarray) -> Work:
    """Through the graph-mode loader, which TF Serving mirrors."""
    import tensorflow as tf

    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(path)).signature_def["serving_default"]
    (source,), (target,) = signature.inputs.values(), signature.outputs.values()
    return lambda: session.run(target.name, {source.name: image[None]}).shape
