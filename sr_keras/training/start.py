"""The network that a run starts from: new, or another model's weights, at the same scale or not."""

import inspect
from dataclasses import replace
from pathlib import Path

from sr_keras import sources
from sr_keras.errors import UsageError, check_choice
from sr_keras.loading import load
from sr_keras.models import NETWORKS, Network
from sr_keras.training import recipes
from sr_keras.training.settings import Settings


def first_network(settings: Settings) -> tuple[Settings, Network]:
    """The float32 network, and `settings` with its model, scales and arguments spelled out."""
    source = load(settings.init) if settings.init else None
    kind, arguments, scales = settings.model or "mamnet", dict(settings.network), settings.scales or [4]
    if source is not None:
        kind = next(name for name, network in NETWORKS.items() if isinstance(source, network))
        theirs = {"model": kind, **source.arguments}
        for name, value in {"model": settings.model or kind, **arguments}.items():
            if theirs.get(name) != value:
                raise UsageError(f"{settings.init} has {name} = {theirs.get(name)}, so it cannot start {value}.")
        arguments, scales = source.arguments, settings.scales or [source.scale]
        settings = replace(
            settings, init=sources.resolve(settings.init).preset or str(Path(str(settings.init)).resolve())
        )
    check_choice("model", kind, NETWORKS)
    if unknown := arguments.keys() - inspect.signature(NETWORKS[kind].__init__).parameters.keys():
        raise UsageError(f"`{min(unknown)}` is not an option of {kind}.")

    scales = sorted(set(scales))
    if len(scales) > 1 and kind != "cwsr":
        raise UsageError("A MAMNet has one scale; only CWSR trains on several at once.")
    arguments["scale"] = scales[0] if len(scales) == 1 else 1  # Mixed batches arrive enlarged.
    if kind == "cwsr":
        arguments["trained_scales"] = scales
    network = NETWORKS[kind](**arguments, dtype="float32")
    spelled_out = {name: value for name, value in network.arguments.items() if "scale" not in name}
    settings = replace(settings, model=kind, scales=scales, network=spelled_out)

    recipes.initialize(network, settings)
    if source is not None:
        ours = network.arrays()
        fitting = {name: array for name, array in source.arrays().items() if name in ours}
        network.assign(ours | {name: array for name, array in fitting.items() if array.shape == ours[name].shape})
    return settings, network
