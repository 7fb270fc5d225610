"""The model that a run starts from: a new network, another model's weights, or the caller's own object."""

import hashlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import psutil

from sr_keras import fidelity, presets, resize
from sr_keras.errors import UsageError, check_choice
from sr_keras.graph.contract import check_is_model, measure, predict
from sr_keras.graph.copying import with_policy
from sr_keras.graph.keras_internals import all_layers
from sr_keras.graph.weights import assign_weights, named_weights, weight_arrays
from sr_keras.loading import archive_header
from sr_keras.models import NETWORKS, Network
from sr_keras.recipes import Recipe, recipe_for
from sr_keras.synthetic import dead_leaves
from sr_keras.training.folder import RunFolder
from sr_keras.training.origin import Origin, open_origin
from sr_keras.training.request import Request
from sr_keras.training.seeding import build_seeded

DEFAULT_NETWORK = "mamnet"
_BYTES_PER_WEIGHT = 20  # Two copies, the gradient and the optimizer's moments.


@dataclass(frozen=True)
class Start:
    model: keras.Model  # In float32, and never the caller's own object.
    recipe: Recipe
    scales: list[int]
    multiple: int = 1  # Of the sizes that the model takes.
    origin: Origin | None = None
    is_trained: bool = False
    precision: str | None = None  # The half precision that the caller's object computes in.
    digests: dict[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return _kind(self.model)

    @property
    def arguments(self) -> dict[str, Any]:
        arguments = self.model.arguments if isinstance(self.model, Network) else {}
        return {name: value for name, value in arguments.items() if "scale" not in name}

    @property
    def degradation(self) -> str:
        return self.origin.degradation if self.origin else "bicubic"


def find_start(request: Request, folder: RunFolder, stored: Mapping[str, Any]) -> Start:
    if request.is_in_place:
        start = _from_object(request)
    elif request.init is not None:
        start = _from_origin(request, open_origin(request.init, request.scales, folder, stored), stored)
    else:
        start = new_network(request)
    if type(start.model).train_step is not keras.Model.train_step:
        raise UsageError(
            f"{type(start.model).__name__} has its own `train_step`, which `train` would not run. "
            "Train it with `model.fit` on `sr_keras.patches`."
        )
    return start


def new_network(request: Request) -> Start:
    kind = request.model or DEFAULT_NETWORK
    check_choice("model", kind, NETWORKS)
    network = NETWORKS[kind]
    if unknown := request.network.keys() - inspect.signature(network.__init__).parameters.keys():
        raise UsageError(f"`{min(unknown)}` is not an option of `train` or of {kind}.")
    _check_fits_in_memory(network, request.network)
    recipe = recipe_for(network, request.recipe or "fast")
    scales = request.scales or [presets.DEFAULT_SCALE]
    config = {**request.network, **recipe.scale_arguments(scales), "dtype": "float32"}
    model = build_seeded(lambda: network(**config), request.seed or 0)
    recipe.initialize(model, request.seed or 0)
    return Start(model, recipe, scales)


def _from_origin(request: Request, origin: Origin, stored: Mapping[str, Any]) -> Start:
    model, recipe = origin.model, recipe_for(origin.model, request.recipe or "fast")
    digests = {"init": origin.digest} if origin.digest else {}
    if request.model not in (None, _kind(model)):
        raise UsageError(f"{request.init} holds a {_kind(model)}, so it cannot start a {request.model}.")
    if not isinstance(model, Network):
        contract = measure(model)
        _check_unchanged(request, contract.scale, {}, str(request.init))
        return Start(model, recipe, [contract.scale], contract.multiple, origin, is_trained=True, digests=digests)

    changes = {name: value for name, value in request.network.items() if model.arguments.get(name) != value}
    for name in changes.keys() - set(recipe.weightless_arguments):
        if name not in model.arguments:
            raise UsageError(f"`{name}` is not an option of `train` or of {_kind(model)}.")
        raise UsageError(f"{request.init} has {name} = {model.arguments[name]}, so it cannot start {changes[name]}.")
    scales = request.scales or stored.get("scales") or [model.scale]
    changes |= {name: value for name, value in recipe.scale_arguments(scales).items() if model.arguments[name] != value}
    if changes:
        model = _changed(model, changes, recipe, request.seed or 0)
    return Start(model, recipe, scales, origin=origin, is_trained=True, digests=digests)


def _changed(source: Network, changes: Mapping[str, Any], recipe: Recipe, seed: int) -> Network:
    """`source` with other arguments. The weights that no longer fit are drawn anew."""
    model = build_seeded(lambda: source.from_config({**source.get_config(), **changes}), seed)
    recipe.initialize(model, seed)
    arrays = weight_arrays(model)
    for name, array in weight_arrays(source).items():
        if name in arrays and arrays[name].shape == array.shape:
            arrays[name] = array
    assign_weights(model, arrays)
    return model


def _from_object(request: Request) -> Start:
    given = request.model
    check_is_model(given)
    if request.init is not None:
        raise UsageError("A model that is passed trains from its own weights. Pass it or `init`, not both.")
    contract = measure(given)
    if contract.scale == 1:
        raise UsageError("The model must enlarge its input. Start it with `sr_keras.layers.BicubicEnlarge(scale)`.")
    _check_unchanged(request, contract.scale, getattr(given, "arguments", {}), "The model")
    model = with_policy(given, "float32")
    return Start(
        model,
        recipe_for(model, request.recipe or "fast"),
        [contract.scale],
        contract.multiple,
        is_trained=_beats_bicubic(model, contract.scale, contract.multiple),
        precision=None if given.compute_dtype == "float32" else given.compute_dtype,
        digests={"layers": _layers_digest(model)},
    )


def _check_unchanged(request: Request, scale: int, arguments: Mapping[str, Any], name: str) -> None:
    if request.scales not in ([], [scale]):
        raise UsageError(f"{name} enlarges x{scale}, and cannot train at x{', x'.join(map(str, request.scales))}.")
    for option, value in request.network.items():
        if option not in arguments or arguments[option] != value:
            raise UsageError(f"{name} is built already, and `{option}` is not an option of `train` for it.")


def _check_fits_in_memory(network: type[Network], arguments: Mapping[str, Any]) -> None:
    sizes = {name: value for name, value in arguments.items() if type(value) is int}
    needed, memory = network.fewest_weights(sizes) * _BYTES_PER_WEIGHT, psutil.virtual_memory().total
    if needed > memory:
        listed = " and ".join(f"`{name}` = {value}" for name, value in sizes.items())
        raise UsageError(
            f"A network with {listed} needs over {needed / 2**30:,.0f} GB to train, and this machine has "
            f"{memory / 2**30:.0f} GB."
        )


def _kind(model: keras.Model) -> str:
    return next((name for name, network in NETWORKS.items() if isinstance(model, network)), "keras")


def _beats_bicubic(model: keras.Model, scale: int, multiple: int) -> bool:
    """Tells a trained model, which a fine-tuning rate suits, from a new one."""
    side = -(-32 // multiple) * multiple * scale
    truth = dead_leaves(side, side)
    low_res = resize.shrink(truth, scale)
    outputs = (predict(model, low_res), resize.enlarge(low_res, scale))
    own, bicubic = (fidelity.psnr(output.astype("float32").clip(0, 255), truth) for output in outputs)
    return own > bicubic + 0.2


def _layers_digest(model: keras.Model) -> str:
    """Tells an object from another network, or from an edited one, whatever its weights' values are."""
    header = archive_header(model)
    if "arguments" in header and "edits" not in header["arguments"]:
        return ""  # Its arguments say all, and go on doing so if a release renames its layers.
    parts: list[Any] = []
    for layer in all_layers(model):
        parts.append((type(layer).__name__, getattr(getattr(layer, "activation", None), "__name__", None)))
    for name, weight in named_weights(model).items():
        parts.append((name, np.shape(weight), weight.trainable, weight.regularizer is not None))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
