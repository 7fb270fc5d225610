"""One training run from a request to `model.keras`, resuming wherever its folder left off."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from sr_keras.data.pool import Pool, load_pools
from sr_keras.data.sets import open_set
from sr_keras.data.sizes import check_sizes
from sr_keras.errors import UsageError
from sr_keras.graph.weights import assign_weights, weight_arrays
from sr_keras.hardware import policy
from sr_keras.loading import load
from sr_keras.training import fitting, resuming
from sr_keras.training.devices import Devices
from sr_keras.training.folder import Checkpoint, RunFolder, save_model
from sr_keras.training.monitor import Monitor
from sr_keras.training.progress import ProgressCallback, logger
from sr_keras.training.recording import Recorder
from sr_keras.training.request import Request
from sr_keras.training.settings import Settings, resolve
from sr_keras.training.start import find_start
from sr_keras.training.teaching import open_teacher
from sr_keras.training.trainer import Trainer
from sr_keras.training.validation import Validation


def run(request: Request, out: Path, progress: ProgressCallback | None = None) -> keras.Model:
    """Trains, resumes or extends the run in `out`, and returns its model."""
    folder = RunFolder(out)
    stored = folder.stored_settings()
    if request.extend:
        if not stored:
            raise UsageError(f"{out} holds no run to extend.")
        request = resuming.inheriting(request, stored)
    devices = Devices(request.device)
    with devices.placement():
        return _Run(request, folder, stored, devices).finish(progress)


class _Run:
    """Making one checks the request, and writes nothing."""

    def __init__(self, request: Request, folder: RunFolder, stored: Mapping[str, Any], devices: Devices) -> None:
        self._request, self._folder, self._stored, self._devices = request, folder, stored, devices
        self._start = start = find_start(request, folder, stored)
        self._teacher = None if request.teacher is None else open_teacher(request.teacher, start.scales)
        settings = resolve(request, start, self._teacher, devices, stored)
        if request.degradation is None and settings.degradation != "bicubic" and _has_own_inputs(settings):
            settings = replace(settings, degradation="bicubic")  # Pairs say more than what `init` was trained on.
        check_sizes(settings.scales, settings.patch_size, settings.batch_size)
        self._check_same(settings)  # What can be refused without the images is refused at once.

        self._pool, self._held_out = load_pools(
            settings.data, settings.val, settings.scales, settings.patch_size, settings.degradation
        )
        self._settings = _with_data(settings, self._pool, self._held_out)
        self._check_same(self._settings)

        # A network that trains on several scales takes enlarged input, and is saved for the largest scale.
        self._saved = start.model.rebuilt(scale=max(start.scales)) if len(start.scales) > 1 else start.model
        self._returned = request.model if request.is_in_place else self._saved
        self._models = list({id(model): model for model in (self._saved, start.model, self._returned)}.values())

    def finish(self, progress: ProgressCallback | None) -> keras.Model:
        folder, devices = self._folder, self._devices
        is_extension = bool(self._stored) and resuming.is_extension(self._stored, self._settings)
        if folder.result.exists() and not is_extension:
            logger.info("%s has finished already.", folder.path)
            self._take_weights(self._final_weights())
            return self._returned
        devices.check_batch(self._settings.batch_size)
        self._describe()
        with folder.claim() if devices.is_chief else nullcontext():
            checkpoint = folder.last_checkpoint()
            if is_extension:
                self._settings = resuming.extended(folder, self._settings, checkpoint)
            self._train(checkpoint or Checkpoint({}), progress)
            if devices.is_chief:
                save_model(self._saved, folder.result)
        return self._returned

    def _train(self, checkpoint: Checkpoint, progress: ProgressCallback | None) -> None:
        settings, folder, devices = self._settings, self._folder, self._devices
        if not devices.all_have(checkpoint.step):
            raise UsageError(f"The processes found different checkpoints. They must all see the same {folder.path}.")
        if checkpoint.arrays:
            logger.info("Resuming from step %d.", checkpoint.step)
            self._take_weights(checkpoint.arrays)
        validation = None
        if devices.is_chief:
            validation = Validation(self._start.model, self._held_out, settings, len(devices.names))
        with devices.scope():
            with devices.drawing_alike():
                trainer = Trainer(self._start, settings, self._teacher, **devices.compile_options())
            if checkpoint.arrays:
                fitting.resume(trainer, settings, checkpoint)
            if devices.is_chief:
                folder.set_result_aside(checkpoint.step)
                folder.save_settings(asdict(settings))
            record = Recorder(trainer, self._models, folder, checkpoint, validation)
            interval = self._request.checkpoint_seconds
            monitor = Monitor(
                trainer, settings, devices, checkpoint, interval=interval, record=record, progress=progress
            )
            if not monitor.finished:
                fitting.fit(trainer, settings, self._pool, devices, monitor)

    def _check_same(self, settings: Settings) -> None:
        if self._stored:
            resuming.check_same(self._folder, self._stored, settings, extend=self._request.extend)

    def _final_weights(self) -> Mapping[str, np.ndarray]:
        """A checkpoint needs none of the model's classes, which may not be registered."""
        checkpoint = self._folder.last_checkpoint() if self._request.is_in_place else None
        if checkpoint and checkpoint.has_reached(self._settings.steps, self._settings.minutes):
            return checkpoint.arrays
        return weight_arrays(load(self._folder.path))

    def _take_weights(self, arrays: Mapping[str, np.ndarray]) -> None:
        if self._request.is_in_place:
            own = weight_arrays(self._returned)
            if not all(name in arrays and np.array_equal(array, arrays[name]) for name, array in own.items()):
                logger.warning("The model takes the weights of the run in %s, in place of its own.", self._folder.path)
        for model in self._models:
            assign_weights(model, arrays)

    def _describe(self) -> None:
        settings, devices = self._settings, self._devices
        if not devices.is_chief:
            return
        logger.info("Devices: %s on %s", ", ".join(devices.names), keras.backend.backend())
        logger.info("Precision: %s", policy(settings.precision))
        logger.info("Data: %s", self._pool.description)
        logger.info("Validation: %s", self._held_out.description)
        if devices.accelerated and settings.accelerated is False:
            logger.warning("This run started on a CPU and keeps that recipe. Choose a new --out for the GPU's.")


def _with_data(settings: Settings, pool: Pool, held_out: Pool) -> Settings:
    digests = {"data": pool.digest} | ({"val": held_out.digest} if settings.val else {})
    return replace(settings, images=len(pool), pixels=pool.pixels, digests=settings.digests | digests)


def _has_own_inputs(settings: Settings) -> bool:
    try:
        for name in settings.data:
            open_set(name, settings.scales[0], made_by="a degradation")
    except UsageError:
        return True
    return False
