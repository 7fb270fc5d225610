"""The bundled models, and what a model's name or path refers to. Nothing here loads Keras."""

import difflib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from sr_keras.errors import InputError, UsageError

WEIGHTS = Path(__file__).parent / "weights"
DEFAULT_SCALE = 4
TRAINING_DATA = (
    "DIV2K (its x4 release, used as ground truth), CLIC 2025, CID22, Kodak, BSD200, T91, General100, McMaster "
    "and GB82: 394 megapixels."
)
TERMS = (
    "DIV2K, BSD200 and T91 are for research only, CID22 is CC BY-SA 4.0, and General100 and McMaster state no "
    "terms. Treat the weights as for research use; for other uses, train on images that you may use."
)
ModelName = str | os.PathLike[str]


class Location(NamedTuple):
    kind: str  # "archive", "keras", "savedmodel" or "tflite".
    path: Path
    scale: int | None = None  # A preset's, since one file may serve several.
    preset: str | None = None


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    """Each preset's file, scale, size, scores, training record and terms, by name."""
    return json.loads((WEIGHTS / "presets.json").read_text())


def default(scale: int | None) -> str:
    return f"mamnet-photo-x{scale or DEFAULT_SCALE}"


def identify(model: str) -> str:
    """A preset's name, or an absolute path."""
    return model if model in catalogue() else str(Path(model).resolve())


def locate(model: ModelName) -> Location:
    """Finds the file behind a preset's name, a model file, a run folder or a SavedModel folder."""
    if isinstance(model, str) and (preset := catalogue().get(model)):
        return Location("archive", WEIGHTS / preset["file"], preset["scale"], model)
    path = Path(model)
    if not path.exists():
        close = difflib.get_close_matches(str(model), catalogue(), 1, 0.75)
        hint = f"Did you mean {close[0]}?" if close else f"The presets are {', '.join(catalogue())}."
        raise UsageError(f"{model} is neither a preset nor a file or folder. {hint}")
    if path.is_dir():
        return _locate_in(path)
    if path.suffix.lower() in (".keras", ".tflite"):
        return Location(path.suffix.lower()[1:], path)
    raise InputError(f"{path} is not a model that sr-keras reads: a .keras or .tflite file, a run or a SavedModel.")


def _locate_in(folder: Path) -> Location:
    from sr_keras.archive import checkpoints

    if (folder / "model.keras").exists():
        return Location("keras", folder / "model.keras")
    if saved := checkpoints(folder):
        return Location("archive", saved[0])
    versions = sorted((child for child in folder.iterdir() if child.name.isdecimal()), key=lambda p: -int(p.name))
    for candidate in (folder, *versions):
        if (candidate / "saved_model.pb").exists():
            return Location("savedmodel", candidate / "saved_model.pb")
    raise InputError(f"{folder} holds no model.keras, checkpoint or SavedModel.")
