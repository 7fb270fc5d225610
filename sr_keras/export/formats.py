"""The table of formats."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sr_keras.export import onnx, savedmodel, tflite
from sr_keras.export.job import Job, Report


class Format(NamedTuple):
    write: Callable[[Job, Path], None]
    check: Callable[[Job, Path], Report]  # Runs what was written, and raises `RunError` if it is wrong.


FORMATS = {
    "savedmodel": Format(savedmodel.write, savedmodel.check),
    "tflite": Format(tflite.write, tflite.check),
    "onnx": Format(onnx.write, onnx.check),
}
