"""A run folder: its settings, its checkpoints and its result."""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from sr_keras import archive
from sr_keras.errors import InputError, UsageError
from sr_keras.files import PARTIAL, atomic

FORMAT = 1
logger = logging.getLogger("sr_keras")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.result = path / "model.keras"
        self._settings = path / "settings.json"

    def stored_settings(self) -> dict[str, Any] | None:
        """The settings of the run that is here already, if there is one."""
        if self._settings.exists():
            try:
                stored = json.loads(self._settings.read_text("utf-8-sig"))
                version = stored.pop("format")
            except (ValueError, KeyError, AttributeError, TypeError):
                raise InputError(f"{self._settings} is damaged, or is not a training run's.") from None
            if version != FORMAT:
                raise InputError(f"{self.path} has format {version}; it needs a newer sr-keras.")
            return stored
        if self.path.is_file() or any(not child.name.startswith(".") for child in self.path.glob("*")):
            raise UsageError(f"{self.path} exists and is not a training run. Choose an empty or new folder.")
        return None

    def check_same(self, stored: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        def flat(values: Mapping[str, Any]) -> dict[str, Any]:
            return json.loads(json.dumps({**values, **values.get("network", {}), "network": None}))

        old, new = flat(stored), flat(settings)
        changed = [f"{name} was {old.get(name)} and is now {new[name]}" for name in new if old.get(name) != new[name]]
        if changed:
            raise UsageError(
                f"{self.path} holds a run with other settings: {'; '.join(changed)}. "
                "Repeat its command to resume it, or choose another --out."
            )

    @contextmanager
    def claim(self, settings: Mapping[str, Any]) -> Iterator[None]:
        """Keeps other runs out, records the settings, and clears away what a killed save left."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise UsageError(f"Another process is training in {self.path}.") from None
        with lock:
            for leftover in list(self.path.rglob(f"{PARTIAL}*")):
                shutil.rmtree(leftover)
            if not self._settings.exists():
                with atomic(self._settings, durable=True) as draft:
                    draft.write_text(json.dumps({"format": FORMAT, **settings}, indent=2) + "\n")
            yield

    def save_checkpoint(self, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        """Keeps this checkpoint and the one before it."""
        path = self.path / "checkpoints" / f"step-{header['step']:09d}.npz"
        archive.save(path, header, arrays)
        for old in [other for other in archive.checkpoints(self.path) if other < path][1:]:
            old.unlink()

    def last_checkpoint(self) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
        paths = archive.checkpoints(self.path)
        for path in paths:
            try:
                return archive.load(path)
            except InputError as error:
                logger.warning("%s", error)
        if paths:
            raise InputError(f"Every checkpoint in {self.path} is damaged. Remove them to start again.")
        return None
