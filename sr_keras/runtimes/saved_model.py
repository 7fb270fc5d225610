"""Runs a SavedModel's `serving_default`, and nothing else that it holds. This uses private TensorFlow APIs."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import op_def_registry

from sr_keras import forking
from sr_keras.errors import InputError
from sr_keras.runtimes.exports import ExportRuntime

METADATA = Path("assets.extra", "sr_keras.json")  # Within a SavedModel that `export` wrote.
# The only operations with state that a file may use. They reach no further than its own variables.
_HARMLESS = {"StatefulPartitionedCall", "VarHandleOp", "ReadVariableOp", "AssignVariableOp", "RestoreV2", "Assert"}
_HARMLESS |= {"While", "If"}  # Their bodies are checked too.
_STATELESS_BUT_UNSAFE = ("File", "PyFunc", "Debug", "Dataset", "Immutable")


class SavedModelRuntime(ExportRuntime):
    name = "TensorFlow"

    def __init__(self, content: bytes, folder: Path) -> None:
        """`content` is the folder's `saved_model.pb`."""
        forking.guard("tensorflow")
        meta = saved_model_pb2.SavedModel.FromString(content).meta_graphs[0]
        signature = meta.signature_def["serving_default"]
        if (len(signature.inputs), len(signature.outputs)) != (1, 1):
            raise InputError("it has no `serving_default` signature with one input and one output")
        (source,), (target,) = signature.inputs.values(), signature.outputs.values()
        self._feed, self._fetch = source.name, target.name

        saver = meta.saver_def
        wanted = [name.split(":")[0] for name in (self._fetch, saver.restore_op_name) if name]
        graph = tf.compat.v1.graph_util.extract_sub_graph(meta.graph_def, wanted)
        _refuse_side_effects(graph)
        with tf.Graph().as_default() as imported:
            tf.import_graph_def(graph, name="")
        self._session = tf.compat.v1.Session(graph=imported)
        if any(node.op == "VarHandleOp" for node in graph.node):
            self._session.run(saver.restore_op_name, {saver.filename_tensor_name: str(folder / "variables/variables")})
        if (folder / METADATA).is_file():
            self.max_pixels = int(json.loads((folder / METADATA).read_bytes())["max_pixels"])
        super().__init__(tf.as_dtype(source.dtype).as_numpy_dtype, tuple(tf.TensorShape(source.tensor_shape)))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        forking.guard("tensorflow")
        return self._session.run(self._fetch, {self._feed: images})


def _refuse_side_effects(graph: Any) -> None:
    unvisited = {function.signature.name: function for function in graph.library.function}
    nodes = list(graph.node)
    while nodes:
        node = nodes.pop()
        called = [node.op, *(own.name for value in node.attr.values() for own in (value.func, *value.list.func))]
        for name in unvisited.keys() & set(called):
            nodes += unvisited.pop(name).node_def
        definition = op_def_registry.get(node.op)
        has_state = definition and definition.is_stateful and node.op not in _HARMLESS
        if has_state or any(word in node.op for word in _STATELESS_BUT_UNSAFE):
            raise InputError(f"it uses {node.op}, which could have side effects")
