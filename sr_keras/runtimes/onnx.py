"""Runs an ONNX file in onnxruntime."""

import numpy as np

from sr_keras import forking
from sr_keras.errors import InputError
from sr_keras.hardware import usable_cores
from sr_keras.runtimes.exports import ExportRuntime

_DTYPES = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(uint8)": "uint8"}
_ONLY_FATAL_ERRORS = 4


class OnnxRuntime(ExportRuntime):
    name = "onnxruntime"

    def __init__(self, content: bytes) -> None:
        import onnxruntime

        forking.guard(self.name)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cores()
        options.log_severity_level = _ONLY_FATAL_ERRORS  # The others are raised.
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        if (len(inputs), len(outputs)) != (1, 1):
            raise InputError(f"it has {len(inputs)} inputs and {len(outputs)} outputs, not one image each")
        (self._input,) = inputs
        if self._input.type not in _DTYPES:
            raise InputError(f"it takes {self._input.type}, not floats or 8-bit pixels")
        shape = tuple(side if isinstance(side, int) else None for side in self._input.shape)
        super().__init__(_DTYPES[self._input.type], shape)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        forking.guard(self.name)
        return self._session.run(None, {self._input.name: images})[0]
