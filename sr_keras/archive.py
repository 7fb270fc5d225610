"""A network as one `.npz` file, its settings as JSON beside its arrays: the format of presets and checkpoints."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sr_keras.errors import InputError
from sr_keras.files import atomic

_HEADER = "header.json"


def save(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """`header` holds `network` ("mamnet" or "cwsr"), its `arguments`, and whatever else the caller needs."""
    with atomic(path, durable=True) as draft:
        np.savez(
            draft,
            allow_pickle=False,
            **{_HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)},
            **arrays,
        )


def load(path: Path, *, header_only: bool = False) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with path.open("rb") as file, np.load(file) as stored:
            names = [] if header_only else [name for name in stored if name != _HEADER]
            return json.loads(stored[_HEADER].tobytes()), {name: stored[name] for name in names}
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, EOFError):
        raise InputError(f"{path} is damaged.") from None


def checkpoints(run: Path) -> list[Path]:
    """A run folder's checkpoints, newest first."""
    return sorted((run / "checkpoints").glob("step-*.npz"), reverse=True)
