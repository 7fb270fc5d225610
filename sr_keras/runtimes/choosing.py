"""Picks the runtime for a model, and keeps it warm for the next call."""

import importlib.util
import os
import shutil
import sys
import weakref
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sr_keras import presets
from sr_keras.architectures import PRECISIONS, SCALES
from sr_keras.errors import UsageError, check_choice
from sr_keras.runtimes.cache import digest
from sr_keras.runtimes.runtime import Bicubic, Runtime

if TYPE_CHECKING:
    from sr_keras.models import Network

_by_network: weakref.WeakKeyDictionary[Any, tuple[list[np.ndarray], dict[Any, Runtime]]] = weakref.WeakKeyDictionary()


def runtime_for(model: Any, scale: int | None, precision: str, pooling: str | None) -> Runtime:
    """`model` is a name or path, a MAMNet or CWSR, "bicubic", or None for the default preset."""
    check_choice("precision", precision, ("auto", *PRECISIONS, "int8"))
    check_choice("pooling", pooling or "global", ("global", "local"))
    check_choice("scale", scale or SCALES[0], SCALES)
    if model is None:
        model = presets.default(scale)
    if not isinstance(model, str | os.PathLike):
        return _for_network(model, scale, precision, pooling)
    if model == "bicubic":
        return Bicubic(scale or presets.DEFAULT_SCALE)
    place = presets.locate(model)
    stat = place.path.stat()
    return _for_file(
        place.preset or Path(model),
        place,
        (stat.st_ino, stat.st_mtime_ns, stat.st_size),
        scale,
        precision,
        pooling,
    )


@lru_cache(maxsize=4)
def _for_file(
    model: presets.ModelName,
    place: presets.Location,
    version: object,
    scale: int | None,
    precision: str,
    pooling: str | None,
) -> Runtime:
    if place.kind in ("tflite", "savedmodel"):
        from sr_keras.runtimes.artifacts import open_artifact

        if precision not in ("auto", "float32") or pooling == "local":
            raise UsageError(f"{model} is an export, so its precision and pooling are fixed.")
        runtime = open_artifact(place)
        if scale not in (None, runtime.scale):
            raise UsageError(f"{model} enlarges x{runtime.scale}, not x{scale}.")
        return runtime
    identity = f"{digest(place.path)} {scale or place.scale} {place.preset}"
    return _for_loader(partial(_load, model, scale), identity, precision, pooling)


def _load(model: Any, scale: int | None) -> "Network":
    from sr_keras.loading import as_network

    return as_network(model, scale)


def _for_network(model: Any, scale: int | None, precision: str, pooling: str | None) -> Runtime:
    _load(model, None)  # Refuses what is no network.
    # A runtime holds a converted copy, which is stale once the model has trained on.
    weights = [np.asarray(weight.value) for weight in model.weights]
    if model not in _by_network or not all(map(np.array_equal, weights, _by_network[model][0])):
        _by_network[model] = [weight.copy() for weight in weights], {}
    runtimes, key, alive = _by_network[model][1], (scale, precision, pooling), weakref.ref(model)
    if key not in runtimes:
        runtimes[key] = _for_loader(lambda: _load(alive(), scale), None, precision, pooling)
    return runtimes[key]


def _for_loader(load: Any, identity: str | None, precision: str, pooling: str | None) -> Runtime:
    if _suits_openvino(precision):
        from sr_keras.runtimes.openvino_runtime import OpenVinoRuntime

        return OpenVinoRuntime(load, identity, precision, pooling)
    from sr_keras.runtimes.keras_runtime import KerasRuntime

    return KerasRuntime(load(), precision, pooling)


def _suits_openvino(precision: str) -> bool:
    """It reads TensorFlow's graphs and runs on the CPU. Keras is loaded to ask only where a GPU is likely."""
    from sr_keras.hardware import accelerators, backend

    if not importlib.util.find_spec("openvino") or backend() != "tensorflow":
        return False
    maybe_gpu = "keras" in sys.modules or shutil.which("nvidia-smi") or shutil.which("rocm-smi")
    return precision == "int8" or not (maybe_gpu and accelerators())
