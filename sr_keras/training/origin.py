"""The model that `--init` names, which a resumed run no longer needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import keras

from sr_keras import presets, sources
from sr_keras.loading import from_source, load
from sr_keras.training.folder import RunFolder


class Origin(NamedTuple):
    model: keras.Model
    name: str  # A preset's name or an absolute path.
    digest: str | None
    degradation: str  # What it was trained on, or bicubic if that is not known.


def open_origin(init: Any, scales: list[int], folder: RunFolder, stored: Mapping[str, Any]) -> Origin:
    """The model in `init`. If the run in `folder` started from it, that run's own latest model stands in."""
    if stored.get("init") and folder.has_weights() and _started_from(init, scales, stored):
        digest = stored.get("digests", {}).get("init")
        return Origin(load(folder.path), stored["init"], digest, stored["degradation"])
    source = _resolve(init, scales)
    return Origin(from_source(source), _name(source), source.digest[:16], _degradation(source))


def _resolve(init: Any, scales: list[int]) -> sources.Source:
    """A family's name gives its preset for the scale, if it has one. Any other model may change its scale."""
    at_scale = f"{init}-x{max(scales, default=presets.DEFAULT_SCALE)}"
    is_family = isinstance(init, str) and at_scale in presets.catalogue() and not Path(init).is_dir()
    return sources.resolve(at_scale if is_family else init)


def _name(source: sources.Source) -> str:
    return source.preset or str(Path(source.name).resolve())


def _started_from(init: Any, scales: list[int], stored: Mapping[str, Any]) -> bool:
    path = Path(init)
    if stored["init"] in (init, str(path.resolve())) and not path.is_file():
        return True  # It has gone, or it is a preset or a run, which may both have moved on since.
    source = _resolve(init, scales)
    if source.preset == stored["init"]:
        return True
    if digest := stored.get("digests", {}).get("init"):
        return source.digest.startswith(digest)
    # Runs of format 1 have no digest, so any file is taken for the one that has left its place.
    has_moved = Path(stored["init"]).is_absolute() and not Path(stored["init"]).exists()
    return _name(source) == stored["init"] or (has_moved and not source.preset)


def _degradation(source: sources.Source) -> str:
    if source.preset:
        return presets.catalogue()[source.preset]["recipe"]["degradation"]
    named = Path(source.name)
    run = RunFolder(named if named.is_dir() else named.parent)
    is_of_run = named.is_dir() or run.is_model_file(named)
    return run.stored_settings()["degradation"] if is_of_run and run.has_settings() else "bicubic"
