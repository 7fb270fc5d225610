"""Reads and edits converted TFLite files."""

import json
from typing import Any

import numpy as np

from sr_keras.graph import int8
from sr_keras.telemetry import import_silently

schema = import_silently("ai_edge_litert.schema_py_generated")
_utilities = import_silently("ai_edge_litert.tools.flatbuffer_utils")

METADATA_NAME = b"sr_keras"
_OPERATION_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_FLOATS = (schema.TensorType.FLOAT16, schema.TensorType.FLOAT32, schema.TensorType.FLOAT64)


class Flatbuffer:
    def __init__(self, content: bytes) -> None:
        self._model = _utilities.read_model_from_bytearray(bytearray(content))

    def __bytes__(self) -> bytes:
        return bytes(_utilities.convert_object_to_bytearray(self._model))

    @property
    def tensors(self) -> list[Any]:
        return [tensor for graph in self._model.subgraphs for tensor in graph.tensors]

    def operations(self) -> list[tuple[str, list[Any]]]:
        """Each operation's name, and its input and output tensors."""
        found = []
        for graph in self._model.subgraphs:
            for operator in graph.operators:
                name = _OPERATION_NAMES[self._model.operatorCodes[operator.opcodeIndex].builtinCode]
                indexes = [*operator.inputs, *operator.outputs]
                found.append((name, [graph.tensors[index] for index in indexes if index >= 0]))
        return found

    def float_operations(self) -> list[str]:
        """The kinds of operation that read or write floating point, other than to change to and from it."""
        names = {name for name, tensors in self.operations() if any(tensor.type in _FLOATS for tensor in tensors)}
        return sorted(names - {"QUANTIZE", "DEQUANTIZE"} or names)

    def constant(self, tensor: Any, dtype: np.typing.DTypeLike) -> np.ndarray:
        """A tensor's stored values. It has none if it is computed."""
        data = self._model.buffers[tensor.buffer].data
        return np.frombuffer(b"" if data is None else data, dtype)

    def quantize_trunk_kernels(self) -> None:
        """Dynamic-range quantisation of the trunk's convolutions. The converter would take the image's too."""
        graph = self._model.subgraphs[0]
        for operator in graph.operators:
            code = self._model.operatorCodes[operator.opcodeIndex]
            if code.builtinCode != schema.BuiltinOperator.CONV_2D:
                continue
            kernel = graph.tensors[operator.inputs[1]]
            outputs, height, width, inputs = kernel.shape
            is_trunk = (height, width) == (3, 3) and min(inputs, outputs) >= 8
            if is_trunk and kernel.type == schema.TensorType.FLOAT32 and self.constant(kernel, np.float32).size:
                values = self.constant(kernel, np.float32).reshape(kernel.shape)
                whole, steps = int8.quantize_kernel(np.moveaxis(values, 0, -1))
                self._model.buffers[kernel.buffer].data = np.moveaxis(whole, -1, 0).ravel().view(np.uint8)
                kernel.type = schema.TensorType.INT8
                kernel.quantization = schema.QuantizationParametersT()
                kernel.quantization.scale, kernel.quantization.zeroPoint = steps, np.zeros(outputs, np.int64)
                code.version = max(code.version, 5)  # The first with per-channel dynamic quantisation.

    def name_ends(self, name: str) -> None:
        """Gives the input and the output this name, both as tensors and in the signature `serving_default`."""
        graph = self._model.subgraphs[0]
        ends = []
        for (index,) in (graph.inputs, graph.outputs):
            graph.tensors[index].name = name
            ends.append([schema.TensorMapT(name, index)])
        self._model.signatureDefs = [schema.SignatureDefT(*ends, "serving_default", 0)]

    def add_metadata(self, metadata: dict[str, Any]) -> None:
        """As JSON, in a metadata entry and in the description that model viewers show."""
        self._model.description = text = json.dumps(metadata)
        self._model.buffers.append(schema.BufferT(np.frombuffer(text.encode(), np.uint8)))
        entry = schema.MetadataT(METADATA_NAME, len(self._model.buffers) - 1)
        self._model.metadata = [*(self._model.metadata or []), entry]

    def metadata(self) -> dict[str, Any]:
        (entry,) = (entry for entry in self._model.metadata if entry.name == METADATA_NAME)
        return json.loads(self.constant(entry, np.uint8).tobytes())
