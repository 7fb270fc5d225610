"""Names and files to Keras models. Files are opened in Keras's safe mode, so none can make this run its code."""

import math
import os
import tempfile
from pathlib import Path
from typing import Any

import keras

from sr_keras import archive, forking, keras_file, sources
from sr_keras.errors import InputError, UsageError, first_line
from sr_keras.graph.contract import measure
from sr_keras.graph.copying import is_float32, with_policy
from sr_keras.graph.weights import assign_weights
from sr_keras.hardware import policy
from sr_keras.keras_file import Config
from sr_keras.models import NETWORKS, Network
from sr_keras.sources import ModelName, Source

_DTYPES = ("float32", "float16", "bfloat16", "mixed_float16", "mixed_bfloat16")
_UPGRADE = "It was probably written by a newer sr-keras or Keras; upgrade to open it."


def load(model: ModelName, scale: int | None = None, *, dtype: str = "float32") -> keras.Model:
    """A preset, a `.keras` file or a run folder as an uncompiled Keras model.

    Args:
        model: A preset's name or a path. An unfinished run gives its last good checkpoint.
        scale: Picks a family's preset, or one of the scales that a CWSR was trained on.
        dtype: "float32", "mixed_float16" or "mixed_bfloat16". The weights are float32 in each.
    """
    if dtype not in _DTYPES:
        raise UsageError(f"`dtype` must be float32, mixed_float16 or mixed_bfloat16, got {dtype!r}.")
    loaded = from_source(sources.resolve(model, scale))
    return loaded if dtype == "float32" else with_policy(loaded, policy(dtype.removeprefix("mixed_")))


def as_model(model: Any, scale: int | None = None) -> keras.Model:
    """`model` itself, or what its name or path loads."""
    if isinstance(model, str | os.PathLike):
        return load(model, scale)
    return _at_scale(model, scale, "This model")


def from_source(source: Source) -> keras.Model:
    """The float32 model in `source`."""
    if source.is_export:
        raise UsageError(f"{source.name} is an export, which only `upscale` and `evaluate` can run.")
    forking.guard(keras.backend.backend())
    model = _from_keras_file(source) if source.kind == "keras" else _from_archive(source)
    model = _at_scale(model, source.scale, source.name)
    return model if is_float32(model) else with_policy(model, "float32")


def archive_header(model: keras.Model) -> dict[str, Any]:
    """What an archive's header must hold for `load` to build `model` again."""
    for name, network in NETWORKS.items():
        if type(model) is network:
            arguments = {key: value for key, value in model.get_config().items() if key not in ("name", "dtype")}
            return {"network": name, "arguments": arguments}
    serialized = keras.saving.serialize_keras_object(model)
    return {"model": {key: value for key, value in serialized.items() if key != "compile_config"}}


def _at_scale(model: Any, scale: int | None, name: str) -> keras.Model:
    """Also checks that a model of the user's own keeps the contract."""
    if isinstance(model, Network):
        scales = model.scales
        if scale in (None, model.scale):
            return model
        if scale in scales:
            return model.rebuilt(scale=scale)
    else:
        scales = (measure(model).scale,)
        if scales == (1,):
            raise InputError(
                f"{name} returns an image of the same size. If it expects one that is enlarged already, "
                "start it with `sr_keras.layers.BicubicEnlarge(scale)`."
            )
        if scale in (None, *scales):
            return model
    raise UsageError(f"{name} enlarges {', '.join(f'x{own}' for own in scales)}, not x{scale}.")


def _from_archive(source: Source) -> keras.Model:
    header, arrays = archive.parse(source.content, source.path)
    if "model" in header:
        config = header["model"]
    elif header.get("network") in NETWORKS:
        network = NETWORKS[header["network"]]
        config = {
            "module": network.__module__,
            "class_name": network.__name__,
            "registered_name": keras.saving.get_registered_name(network),
            "config": header["arguments"] | {"dtype": "float32"},
        }
    else:
        raise InputError(f"{source.name} holds a network called {header.get('network')}. {_UPGRADE}")
    _check_config(config, sum(array.nbytes for array in arrays.values()), source.name)
    try:
        model = keras.saving.deserialize_keras_object(config, safe_mode=True)
    except Exception as error:
        raise _unopened(source.name, error) from error
    if not isinstance(model, Network):
        measure(model)  # A subclassed model makes its weights on its first call.
    assign_weights(model, arrays)
    return model


def _from_keras_file(source: Source) -> keras.Model:
    file = keras_file.inspect(source.content, source.name)
    _check_config(file.config, file.weight_bytes, source.name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.keras"
        path.write_bytes(source.content)
        try:
            return keras.saving.load_model(path, compile=False, safe_mode=True)
        except Exception as error:
            raise _unopened(source.name, error) from error


def _unopened(name: str, error: Exception) -> InputError:
    """For a file that is whole. Keras, h5py and a model's own code each have their ways to fail on one."""
    cause: BaseException = error
    while cause.__context__:  # Keras wraps the cause in a dump of the whole config.
        cause = cause.__context__
    if isinstance(cause, ImportError):
        return InputError(f"{name} needs a package that cannot be imported ({first_line(cause)}).")
    unknown_argument = any(word in str(cause) for word in ("unexpected keyword", "Unrecognized keyword"))
    return InputError(f"{name} could not be built ({first_line(cause)}). {_UPGRADE * unknown_argument}".strip())


def _check_config(config: Config, weight_bytes: int, name: str) -> None:
    """Refuses, before anything is built, what could not be loaded or would not fit its own weights."""
    claimed = 0
    for serialized in keras_file.objects({**config, "compile_config": None}):
        if serialized["class_name"] == "__lambda__":
            raise InputError(
                f"{name} holds Python code in a Lambda, which Keras's safe mode does not run. Use `keras.ops` or "
                "a registered layer instead, or load the file yourself and pass the model in Python."
            )
        _check_registered(serialized, name)
        try:
            claimed += _fewest_weights(serialized)
        except (TypeError, AttributeError, ArithmeticError, LookupError):
            raise InputError(f"{name} is damaged: its {serialized['class_name']} has invalid settings.") from None
    if claimed > weight_bytes:
        raise InputError(f"{name} is damaged: it asks for {claimed:,} weights or more, in {weight_bytes:,} bytes.")


def _check_registered(serialized: Config, name: str) -> None:
    is_function = serialized["class_name"] == "function"
    registered_name = serialized["config"] if is_function else serialized.get("registered_name")
    if not isinstance(registered_name, str) or keras.saving.get_registered_object(registered_name):
        return
    if registered_name.startswith("sr_keras>"):
        raise InputError(f"{name} uses {registered_name}, which this release does not have. {_UPGRADE}")
    if keras_file.is_foreign(serialized) and not (is_function and hasattr(keras.activations, registered_name)):
        raise InputError(
            f"{name} uses {registered_name.rpartition('>')[2]}, which is not registered with Keras. Decorate it with "
            "`@keras.saving.register_keras_serializable()` before saving, and import its module before loading "
            "(on the command line, with `--import FILE.py`)."
        )


def _fewest_weights(serialized: Config) -> int:
    settings = serialized["config"]
    registered = keras.saving.get_registered_object(str(serialized.get("registered_name")))
    if isinstance(registered, type) and issubclass(registered, Network):
        return int(registered.fewest_weights(settings))
    if serialized["class_name"] not in ("Conv2D", "Conv2DTranspose", "Dense") or keras_file.is_foreign(serialized):
        return 0
    inputs = serialized.get("build_config", {}).get("input_shape", [1])[-1] // settings.get("groups", 1)
    return int(inputs * settings.get("filters", settings.get("units")) * math.prod(settings.get("kernel_size", [1])))
