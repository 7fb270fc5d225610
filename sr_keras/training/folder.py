"""A run folder: its settings, its checkpoints and its results."""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import keras
import numpy as np

from sr_keras import archive
from sr_keras.errors import InputError, UsageError
from sr_keras.files import PARTIAL, atomic

FORMAT = 2  # Format 1 has no digests, and stores the optimizer's state by position.
_IN_EVERY_FORMAT = {"data", "model", "scales", "network", "init", "degradation", "steps", "minutes"}
logger = logging.getLogger("sr_keras")


class Checkpoint(NamedTuple):
    arrays: Mapping[str, np.ndarray]
    step: int = 0
    seconds: float = 0.0
    best: float | None = None  # The validation merit of `best.keras`.

    def has_reached(self, steps: int | None, minutes: float | None) -> bool:
        return self.seconds >= minutes * 60 if minutes else self.step >= (steps or 0)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.result = path / "model.keras"
        self.best = path / "best.keras"
        self._settings = path / "settings.json"

    def has_settings(self) -> bool:
        return self._settings.exists()

    def has_weights(self) -> bool:
        return self.result.exists() or bool(archive.checkpoints(self.path))

    def is_model_file(self, path: Path) -> bool:
        return path in (self.result, self.best) or path.match("model-step-*.keras")

    def stored_settings(self) -> dict[str, Any]:
        """The settings of the run that is here already, or nothing if the folder is free."""
        if not self.has_settings():
            if self.path.is_file() or any(not child.name.startswith(".") for child in self.path.glob("*")):
                raise UsageError(f"{self.path} exists and is not a training run. Choose an empty or new folder.")
            return {}
        damaged = InputError(f"{self._settings} is damaged, or is not a training run's.")
        try:
            stored = json.loads(self._settings.read_text("utf-8-sig"))
            version = stored.pop("format")
        except (ValueError, KeyError, AttributeError, TypeError):
            raise damaged from None
        if version not in range(1, FORMAT + 1):
            raise InputError(f"{self.path} has format {version}; it needs a newer sr-keras.")
        if not stored.keys() >= _IN_EVERY_FORMAT:
            raise damaged
        return stored

    def save_settings(self, settings: Mapping[str, Any]) -> None:
        with atomic(self._settings, durable=True) as draft:
            draft.write_text(json.dumps({"format": FORMAT, **settings}, indent=2) + "\n")

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keeps other runs out, and clears away what a killed save left."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise UsageError(f"Another process is training in {self.path}.") from None
        with lock:
            for leftover in list(self.path.rglob(f"{PARTIAL}*")):
                shutil.rmtree(leftover)
            yield

    def set_result_aside(self, step: int) -> None:
        """Makes a finished run an unfinished one, and keeps its result under another name."""
        if self.result.exists():
            self.result.replace(self.path / f"model-step-{step}.keras")

    def save_checkpoint(self, model_header: Mapping[str, Any], checkpoint: Checkpoint) -> None:
        """Keeps this checkpoint and the one before it."""
        path = self.path / "checkpoints" / f"step-{checkpoint.step:09d}.npz"
        header = {**model_header, "step": checkpoint.step, "seconds": checkpoint.seconds, "best": checkpoint.best}
        archive.save(path, header, checkpoint.arrays)
        earlier = [other for other in archive.checkpoints(self.path) if other < path]
        for old in earlier[1:]:
            old.unlink()

    def last_checkpoint(self) -> Checkpoint | None:
        paths = archive.checkpoints(self.path)
        for path in paths:
            try:
                header, arrays = archive.load(path)
            except InputError as error:
                logger.warning("%s", error)
            else:
                return Checkpoint(arrays, header["step"], header["seconds"], header.get("best"))
        if paths:
            raise InputError(f"Every checkpoint in {self.path} is damaged. Remove them to start again.")
        return None


def save_model(model: keras.Model, path: Path) -> None:
    with atomic(path, durable=True) as draft:
        model.save(draft)
