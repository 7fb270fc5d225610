"""Runs exported files in their own runtimes. An export is one graph, so it cannot be tiled."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sr_keras.errors import InputError
from sr_keras.hardware import usable_cores
from sr_keras.presets import Location
from sr_keras.resize import to_pixels
from sr_keras.runtimes.runtime import Runtime
from sr_keras.tiling.sweep import Block, Progress

_BYTES_PER_OUTPUT_PIXEL = 300  # MAMNet at x2; CWSR needs more, and MAMNet at x4 less.


class Artifact(Runtime):
    precision, pooling = "as exported", "as exported"
    dtype: type = np.uint8
    size: tuple[int, ...] | None = None

    @abstractmethod
    def __call__(self, images: np.ndarray) -> np.ndarray:
        """The file's own output for a batch of `dtype`."""

    def blocks(self, image: np.ndarray, memory: int, progress: Progress) -> Iterator[Block]:
        height, width = image.shape[:2]
        if self.size not in (None, (height, width)):
            raise InputError(
                f"this export takes only {'x'.join(map(str, self.size or ()))} (height x width), and the image is "
                f"{height}x{width}. Export without --input-size for a file that takes any size."
            )
        if height * width * self.scale**2 * _BYTES_PER_OUTPUT_PIXEL > memory:
            raise InputError("too large for one pass of an export. Use the model itself, which can be tiled.")
        if self.dtype == np.uint8 and image.dtype != np.uint8 and (image % 1).any():
            raise InputError("this export takes 8-bit pixels, and the image is deeper. Use the model itself.")
        large = self(np.ascontiguousarray(image[None], self.dtype))[0]
        yield 0, 0, to_pixels(large) if image.dtype == np.uint8 != large.dtype else large.astype(image.dtype)
        progress(1)


class TFLite(Artifact):
    def __init__(self, path: Path) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(model_content=path.read_bytes(), num_threads=usable_cores())
        (self._input,), (self._output,) = (
            self._interpreter.get_input_details(),
            self._interpreter.get_output_details(),
        )
        self.dtype, self._shape = self._input["dtype"], ()
        if -1 not in self._input["shape_signature"]:
            self.size = tuple(self._input["shape"][1:3].tolist())
            self.scale = _scale((1, *self.size, 3), self._output["shape"])
        else:
            self.scale = _scale((1, 4, 4, 3), self(np.zeros((1, 4, 4, 3), self.dtype)).shape)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if images.shape != self._shape:
            self._interpreter.resize_tensor_input(self._input["index"], images.shape)
            self._interpreter.allocate_tensors()
            self._shape = images.shape
        self._interpreter.set_tensor(self._input["index"], images)
        self._interpreter.invoke()
        return self._interpreter.get_tensor(self._output["index"])


class SavedModel(Artifact):
    """Runs only the operations behind `serving_default`, and only if none of them has a side effect."""

    def __init__(self, path: Path) -> None:
        import tensorflow as tf
        from tensorflow.core.protobuf import saved_model_pb2
        from tensorflow.python.framework import op_def_registry

        (meta,) = saved_model_pb2.SavedModel.FromString(path.read_bytes()).meta_graphs
        signature = meta.signature_def["serving_default"]
        self._feed, self._fetch = signature.inputs["image"].name, signature.outputs["image"].name
        graph = tf.compat.v1.graph_util.extract_sub_graph(meta.graph_def, [self._fetch.split(":")[0]])
        functions, nodes = (
            {function.signature.name: function for function in graph.library.function},
            list(graph.node),
        )
        for node in nodes:
            called = [f.name for value in node.attr.values() for f in (value.func, *value.list.func)]
            nodes += [inner for name in called if name in functions for inner in functions.pop(name).node_def]
            stateful = op_def_registry.get(node.op).is_stateful and node.op != "StatefulPartitionedCall"
            if stateful or any(word in node.op for word in ("File", "PyFunc", "Debug", "Dataset", "Immutable")):
                raise ValueError(f"it uses {node.op}")
        with tf.Graph().as_default() as imported:
            tf.import_graph_def(graph, name="")
        self._session = tf.compat.v1.Session(graph=imported)
        self.scale = _scale((1, 4, 4, 3), self(np.zeros((1, 4, 4, 3), np.uint8)).shape)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return self._session.run(self._fetch, {self._feed: images})


def _scale(small: tuple[int, ...], large: tuple[int, ...]) -> int:
    scale = int(large[1]) // small[1]
    if scale < 2 or tuple(large) != (1, small[1] * scale, small[2] * scale, 3):
        raise ValueError("it does not enlarge an image")
    return scale


def open_artifact(place: Location) -> Artifact:
    try:
        return TFLite(place.path) if place.kind == "tflite" else SavedModel(place.path)
    except PermissionError:
        raise
    except Exception as error:  # Each runtime has many ways to fail on a foreign file.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:120]
        raise InputError(f"{place.path} is damaged, or is not an sr-keras export ({cause}).") from None
