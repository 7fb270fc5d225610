"""Picks the fastest runtime that gives a model's own picture."""

import importlib.util
import logging
import threading
from collections.abc import Callable, Iterator
from functools import partial

from sr_keras import hardware
from sr_keras.errors import InputError, RunError, UsageError, first_line
from sr_keras.runtimes.exports import ExportRuntime
from sr_keras.runtimes.resolving import ModelObject, Resolved, StoredModel
from sr_keras.runtimes.runtime import Bicubic, Runtime, UnsuitableError
from sr_keras.sources import Source

logger = logging.getLogger("sr_keras")
preparing = threading.RLock()  # Importing the frameworks and converting a model are for one thread at a time.


def runtime_for(model: Resolved, precision: str) -> Runtime:
    if precision not in model.runtimes:
        with preparing:
            if precision not in model.runtimes:
                model.runtimes[precision] = _choose(model, precision)
    return model.runtimes[precision]


def _choose(model: Resolved, precision: str) -> Runtime:
    if not isinstance(model, StoredModel | ModelObject):
        return Bicubic(model.scale or 0)
    if isinstance(model, StoredModel) and model.source.is_export:
        if precision not in ("auto", "float32"):
            raise UsageError(f"{model.name} is an export, so its precision is fixed.")
        return next(iter(model.runtimes.values()), None) or open_export(model.source)

    reason = "it runs only through its own `call`"
    if isinstance(model, StoredModel) or model.is_copy:
        for make in _faster_runtimes(model, precision):
            try:
                return make()
            except UnsuitableError as error:
                reason = str(error)
                logger.info("A faster runtime does not suit %s: %s", model.name, reason)
    if precision == "int8":
        raise UsageError(f"int8 needs a functional model that OpenVINO can run. {model.name} is not one: {reason}.")
    from sr_keras.runtimes.keras_backend import ObjectRuntime

    return ObjectRuntime(*model.measured)


def _faster_runtimes(model: StoredModel | ModelObject, precision: str) -> Iterator[Callable[[], Runtime]]:
    """Fastest first. A model that half precision does not suit gets float32."""
    if _suits_openvino(precision):
        from sr_keras.runtimes.openvino import OpenVinoRuntime, native_precision

        for own in _with_float32(native_precision(precision)):
            yield partial(OpenVinoRuntime, lambda: model.measured, model.cache_key, own)
    elif precision == "int8":
        raise UsageError(
            "int8 needs the TensorFlow backend and OpenVINO, which runs on x86 processors. "
            "Elsewhere, export with `--quantize int8` and run that file."
        )
    from sr_keras.graph.keras_internals import is_functional
    from sr_keras.runtimes.keras_backend import KerasRuntime

    if precision != "int8" and is_functional(model.measured.model):
        for own in _with_float32(hardware.fastest_dtype() if precision == "auto" else precision):
            yield partial(KerasRuntime, *model.measured, own)


def _with_float32(precision: str) -> list[str]:
    return [precision] if precision in ("float32", "int8") else [precision, "float32"]


def _suits_openvino(precision: str) -> bool:
    """It reads TensorFlow's graphs, and runs on the CPU."""
    if not importlib.util.find_spec("openvino") or hardware.backend() != "tensorflow":
        return False
    return precision == "int8" or not hardware.has_usable_gpu()


def open_export(source: Source) -> Runtime:
    runtime: ExportRuntime
    try:
        if source.kind == "tflite":
            from sr_keras.runtimes.litert import LiteRtRuntime

            runtime = LiteRtRuntime(source.content)
        elif source.kind == "onnx":
            from sr_keras.runtimes.onnx import OnnxRuntime

            runtime = OnnxRuntime(source.content)
        else:
            from sr_keras.runtimes.saved_model import SavedModelRuntime

            runtime = SavedModelRuntime(source.content, source.path.parent)
    except RunError:
        raise
    except InputError as error:
        raise InputError(f"{source.name} cannot be used: {error}.") from None
    except ImportError as error:
        cure = " Run `pip install onnxruntime`." if source.kind == "onnx" else ""
        raise UsageError(f"Running {source.name} needs a package that cannot be imported ({error}).{cure}") from None
    except Exception as error:  # Each runtime has many ways to fail on a file.
        raise InputError(f"{source.name} is damaged, or its runtime cannot run it ({first_line(error)}).") from None
    if source.scale not in (None, runtime.scale):
        raise UsageError(f"{source.name} enlarges x{runtime.scale}, not x{source.scale}.")
    if runtime.size:
        logger.info("%s has a fixed size, so it pools %s", source.name, runtime.plan.pooling)
    return runtime
