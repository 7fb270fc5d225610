"""Whether a request means the run that is in its folder, and what extending that run changes."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields, replace
from pathlib import Path
from typing import Any

from sr_keras.errors import UsageError
from sr_keras.models import NETWORKS
from sr_keras.training.folder import Checkpoint, RunFolder
from sr_keras.training.request import Request
from sr_keras.training.settings import Settings

_BUDGET = ("steps", "minutes")
_NOT_ASKED_FOR = ("network", "digests", "units", "accelerated", "extended_at")
_CHANGED_CONTENT = {
    "data": "the training images have changed",
    "val": "the validation images have changed",
    "init": "the --init model has changed",
    "teacher": "the --teacher model has changed",
    "layers": "the model's layers are not the same",
}


def inheriting(request: Request, stored: Mapping[str, Any]) -> Request:
    """`request` with the stored run's options for those that it leaves out."""
    names = ["teacher", "val", "recipe", "loss", "degradation", "seed"]
    if not request.is_in_place:
        names += ["init"] if stored["init"] else ["model"]
        request = replace(request, network={**stored["network"], **request.network})
    inherited: dict[str, Any] = {name: stored.get(name) for name in names if getattr(request, name) is None}
    return replace(request, scales=request.scales or stored["scales"], **inherited)


def check_same(folder: RunFolder, stored: Mapping[str, Any], settings: Settings, *, extend: bool) -> None:
    """Refuses unless `settings` are the stored run's. It may be called before the data's digests are known."""
    old, new = _flattened(_with_later_settings(stored)), _flattened(asdict(settings))
    # Only a model that was passed as an object has a digest of its layers.
    old_digests, new_digests = ({"layers": "", **own} for own in (stored.get("digests", {}), settings.digests))
    compared = [name for name in new_digests if name in old_digests]
    skipped = {*compared, *(_BUDGET if extend else ())}  # A digest decides, where there is one, and not the path.
    if not settings.images:
        skipped |= {"data", "val", "images", "pixels"}
    elif "data" not in old_digests and _lies_within(settings.data, stored["data"]):
        # A run of format 1 may name a paired folder of which it used only `HR/`. The counts are still compared.
        skipped.add("data")
    changes = [
        f"{name} was {old[name]} and is now {value}"
        for name, value in new.items()
        if name in old and name not in skipped and old[name] != value
    ]
    changes += [_CHANGED_CONTENT[name] for name in compared if old_digests[name] != new_digests[name]]
    if not changes:
        return
    cure = "Repeat its command to resume it, or choose another --out."
    if all(change.startswith(_BUDGET) for change in changes):
        cure = "Pass --extend to continue it for longer, or choose another --out."
    raise UsageError(f"{folder.path} holds a run with other settings: {'; '.join(changes)}. {cure}")


def _lies_within(sets: list[str], stored_sets: list[str]) -> bool:
    pairs = zip(sets, stored_sets, strict=False)
    return len(sets) == len(stored_sets) and all(Path(own).is_relative_to(stored) for own, stored in pairs)


def is_extension(stored: Mapping[str, Any], settings: Settings) -> bool:
    return any(stored[name] != getattr(settings, name) for name in _BUDGET)


def extended(folder: RunFolder, settings: Settings, checkpoint: Checkpoint | None) -> Settings:
    """`settings`, whose budget is new, for going on from `checkpoint`."""
    if checkpoint is None:
        raise UsageError(f"{folder.path} has no checkpoint left to extend. Start a new run from it with --init.")
    if checkpoint.has_reached(settings.steps, settings.minutes):
        raise UsageError(
            f"{folder.path} has trained for {checkpoint.step:,} steps and {checkpoint.seconds / 60:.3g} minutes "
            "already. Give --extend a longer length, which counts those too."
        )
    return replace(settings, extended_at=checkpoint.step)


def _with_later_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """`stored` with the defaults of the settings, and the network's arguments, that were added after it was made."""
    settings = {field.name: field.default for field in fields(Settings) if field.default is not MISSING}
    arguments = {}
    if network := NETWORKS.get(stored["model"]):
        arguments = {name: own.default for name, own in inspect.signature(network.__init__).parameters.items()}
        arguments = {name: value for name, value in arguments.items() if value is not inspect.Parameter.empty}
    return {**settings, **stored, "network": arguments | stored["network"]}


def _flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    asked_for = {name: value for name, value in settings.items() if name not in _NOT_ASKED_FOR}
    return json.loads(json.dumps(asked_for | settings["network"]))
