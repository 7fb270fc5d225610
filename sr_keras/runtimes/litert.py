"""Runs a TFLite file in LiteRT."""

import threading
from typing import Any

import numpy as np

from sr_keras import forking
from sr_keras.errors import InputError
from sr_keras.hardware import usable_cores
from sr_keras.runtimes.exports import ExportRuntime
from sr_keras.telemetry import import_silently


class LiteRtRuntime(ExportRuntime):
    name = "LiteRT"

    def __init__(self, content: bytes) -> None:
        litert = import_silently("ai_edge_litert.interpreter")
        self._interpreter = litert.Interpreter(model_content=content, num_threads=usable_cores())
        inputs, outputs = self._interpreter.get_input_details(), self._interpreter.get_output_details()
        if (len(inputs), len(outputs)) != (1, 1):
            raise InputError(f"it has {len(inputs)} inputs and {len(outputs)} outputs, not one image each")
        self._input, self._output = inputs[0], outputs[0]
        self._allocated_for: tuple[int, ...] = ()
        self._lock = threading.Lock()  # An interpreter serves one call at a time.
        shape = tuple(None if side < 0 else side for side in self._input["shape_signature"].tolist())
        super().__init__("float32" if _is_rescaled(self._input) else self._input["dtype"], shape)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        forking.guard("LiteRT")
        if _is_rescaled(self._input):
            step, zero = self._input["quantization"]
            limits = np.iinfo(self._input["dtype"])
            images = np.clip(np.round(images / step + zero), limits.min, limits.max).astype(limits.dtype)
        with self._lock:
            if images.shape != self._allocated_for:
                self._allocated_for = ()
                self._interpreter.resize_tensor_input(self._input["index"], images.shape)
                self._interpreter.allocate_tensors()
                self._allocated_for = images.shape
            self._interpreter.set_tensor(self._input["index"], images)
            self._interpreter.invoke()
            large = self._interpreter.get_tensor(self._output["index"])
        if _is_rescaled(self._output):
            step, zero = self._output["quantization"]
            return (large.astype(np.float32) - zero) * step
        return large


def _is_rescaled(tensor: dict[str, Any]) -> bool:
    """Whether a tensor's integers stand for levels through a step and a zero point, as in other tools' files."""
    step, zero = tensor["quantization"]
    return bool(step) and (tensor["dtype"], step, zero) != (np.uint8, 1, 0)
