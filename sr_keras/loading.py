"""Names and files to Keras models."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

from sr_keras import archive, presets
from sr_keras.errors import InputError, UsageError
from sr_keras.models import NETWORKS, Network


def load(model: presets.ModelName, scale: int | None = None) -> Network:
    """A preset, a `.keras` file or a run folder as an uncompiled float32 model.

    An unfinished run gives its last checkpoint. `scale` picks among the scales that a CWSR was trained on.
    Only a network's arguments and arrays are read, so no file can make this run code.
    """
    place = presets.locate(model)
    if place.kind == "archive":
        header, arrays = archive.load(place.path)
        network = NETWORKS[header["network"]](**header["arguments"], dtype="float32")
        network.assign(arrays)
    elif place.kind == "keras":
        network = _load_keras(place.path)
    else:
        raise UsageError(f"{model} is an export, which only `upscale` and `evaluate` can run.")
    if scale and place.scale and scale != place.scale:
        raise UsageError(f"{model} enlarges x{place.scale}, not x{scale}.")
    return _at_scale(network, scale or place.scale, str(model))


def as_network(model: Any, scale: int | None = None) -> Network:
    """`model` itself, or what its name or path loads."""
    if isinstance(model, str | os.PathLike):
        return load(model, scale)
    if not isinstance(model, Network):
        raise UsageError(f"`model` must be a preset's name, a path, a MAMNet or a CWSR, got {type(model).__name__}.")
    return _at_scale(model, scale, "This model")


def _at_scale(network: Network, scale: int | None, name: str) -> Network:
    if scale in (None, network.scale):
        return network
    scales = network.arguments.get("trained_scales") or [network.scale]
    if scale not in scales:
        raise UsageError(f"{name} enlarges {', '.join(f'x{s}' for s in scales)}, not x{scale}.")
    return network.rebuilt(scale=scale)


def _load_keras(path: Path) -> Network:
    classes = {f"sr_keras>{network.__name__}": network for network in NETWORKS.values()}
    try:
        with zipfile.ZipFile(path) as file:
            stored: dict[str, Any] = json.loads(file.read("config.json"))
            intact = file.testzip() is None
        if intact and stored.get("registered_name") in classes:
            network = classes[stored["registered_name"]].from_config(stored["config"] | {"dtype": "float32"})
            network.load_weights(path)
            return network
    except PermissionError:
        raise
    except Exception as error:  # zipfile, json, h5py and Keras each have their own ways to fail.
        raise InputError(f"{path} is damaged, or is not a .keras file ({type(error).__name__}).") from None
    if not intact:
        raise InputError(f"{path} is damaged: its checksum is wrong.")
    raise InputError(f"{path} holds a {stored.get('class_name')} model, not an sr-keras MAMNet or CWSR.")
