"""A model as one `.npz` file, its settings as JSON beside its arrays: the format of presets and checkpoints."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sr_keras.errors import InputError
from sr_keras.files import atomic

_HEADER = "header.json"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, NotImplementedError, RuntimeError)


def save(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """`header` holds `loading.archive_header` of the model, and whatever else the caller needs."""
    with atomic(path, durable=True) as draft:
        write(draft, header, arrays)


def write(file: Path | BinaryIO, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    np.savez(file, allow_pickle=False, **{_HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)}, **arrays)


def load(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    return parse(path.read_bytes(), path)


def parse(content: bytes, path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays in the `content` of the file at `path`."""
    try:
        with np.load(io.BytesIO(content)) as stored:
            return json.loads(stored[_HEADER].tobytes()), {name: stored[name] for name in stored if name != _HEADER}
    except (*_ZIP_ERRORS, KeyError):
        raise InputError(f"{path} is damaged.") from None


@lru_cache(maxsize=2)
def is_intact(content: bytes) -> bool:
    """Whether `content` is a zip file whose checksums hold. Archives and `.keras` files are zip files."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as file:
            return file.testzip() is None
    except _ZIP_ERRORS:
        return False


def checkpoints(run: Path) -> list[Path]:
    """A run folder's checkpoints, newest first."""
    return sorted((run / "checkpoints").glob("step-*.npz"), reverse=True)
