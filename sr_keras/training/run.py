"""One training run from settings to `model.keras`, resuming wherever its folder left off."""

import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from sr_keras.data.pipeline import PatchSource
from sr_keras.data.pool import Pool, load_pools
from sr_keras.data.sets import identify
from sr_keras.errors import RunError, UsageError
from sr_keras.files import atomic, printable
from sr_keras.hardware import fastest_dtype, policy
from sr_keras.models import Network
from sr_keras.training import recipes, start
from sr_keras.training.devices import Devices
from sr_keras.training.folder import RunFolder
from sr_keras.training.logs import Logs
from sr_keras.training.monitor import Monitor
from sr_keras.training.settings import Settings
from sr_keras.training.validation import Validation

# Their defaults depend on the machine, so a resumed run keeps the values it started with.
_MACHINE_DEFAULTS = ("steps", "batch_size", "patch_size", "learning_rate", "precision")


def train(settings: Settings, out: Path, *, checkpoint_seconds: float = 30) -> Path:
    """Trains, or resumes, the run in `out` and returns its `model.keras`. Call it from the main thread."""
    folder, devices = RunFolder(out), Devices()
    stored = folder.stored_settings()
    settings = replace(settings, data=[identify(name) for name in settings.data])
    settings = replace(settings, val=settings.val and identify(settings.val))
    keras.utils.set_random_seed(settings.seed)
    settings, network = start.first_network(settings)
    if stored:
        open_names = [name for name in _MACHINE_DEFAULTS if getattr(settings, name) is None]
        kept: dict[str, Any] = {
            name: stored.get(name) for name in open_names if name != "steps" or not settings.minutes
        }
        settings = replace(settings, **kept)
    settings = settings.with_recipe(accelerated=devices.accelerated, fastest=fastest_dtype())
    if stored:
        folder.check_same(stored, asdict(settings))
    if folder.result.exists():
        print(f"{printable(out)} has finished already.")
        return folder.result
    devices.check_batch(settings.batch_size or 0)

    pool, held_out = load_pools(
        settings.data, settings.val, settings.scales, settings.patch_size or 0, settings.degradation
    )
    record = asdict(settings) | {"images": len(pool), "pixels": pool.pixels}
    if stored:
        folder.check_same(stored, record)
    if devices.worker == 0:
        print(f"Devices: {', '.join(devices.names)} on {keras.backend.backend()}")
        print(f"Precision: {policy(str(settings.precision))}")
        print(f"Data: {printable(pool.description)}", flush=True)
    validation = Validation(network, held_out, settings)
    with folder.claim(record) if devices.worker == 0 else nullcontext():
        _fit(network, settings, pool, validation, folder, devices, checkpoint_seconds)
        if devices.worker == 0:
            result = network.rebuilt(scale=max(settings.scales)) if network.scale == 1 else network
            with atomic(folder.result, durable=True) as draft:
                result.save(draft)
    return folder.result


def _fit(
    network: Network,
    settings: Settings,
    pool: Pool,
    validation: Validation,
    folder: RunFolder,
    devices: Devices,
    interval: float,
) -> None:
    """Trains a mixed-precision, distributed copy of `network`, which itself holds the last good weights."""
    header, arrays = folder.last_checkpoint() or ({"step": 0, "seconds": 0.0}, {})
    step, chief = header["step"], devices.worker == 0
    if devices.agree(step, -step) != [step, -step]:
        raise UsageError(f"The processes found different checkpoints. They must all see the same {folder.path}.")
    if arrays:
        network.assign(arrays)
        print(f"Resuming from step {step}.", flush=True)
    logs = Logs(folder.path, step) if chief else None

    def save(step: int, seconds: float) -> None:
        state = {f"optimizer/{i}": np.array(value.numpy()) for i, value in enumerate(model.optimizer.variables)}
        arguments = network.arguments | {"scale": max(settings.scales)}
        header = {"network": settings.model, "arguments": arguments, "step": step, "seconds": seconds}
        folder.save_checkpoint(header, network.arrays() | state)

    def report(step: int, seconds: float, values: dict[str, float]) -> float:
        if logs is None:
            return float("nan")
        network.assign(model.arrays())
        psnr, sample = validation()
        logs.write(step, {"seconds": seconds, **values, "val_psnr": psnr}, sample)
        save(step, seconds)
        return psnr

    with devices.scope():
        model = network.rebuilt(dtype=policy(str(settings.precision)))
        schedule = recipes.compile_model(
            model, settings, **devices.compile_options(settings.steps and settings.steps - step)
        )
        for i, variable in enumerate(model.optimizer.variables if arrays else ()):
            variable.assign(arrays[f"optimizer/{i}"])
        if chief and not arrays:
            save(0, 0.0)
        options: dict[str, Any] = {"step": step, "seconds": header["seconds"], "interval": interval}
        monitor = Monitor(model, settings, schedule, devices, report, **options)
        if monitor.finished:
            return
        source = PatchSource(
            pool.pairs,
            settings.scales,
            settings.patch_size or 0,
            settings.batch_size or 0,
            degradation=settings.degradation,
            uniform=settings.recipe == "paper",
            seed=settings.seed,
        )
        with _stopping_on_signals(monitor), closing(monitor):
            batches = source.stream(step, devices.worker, devices.workers)
            try:
                model.fit(batches, steps_per_epoch=2**31 - 1, shuffle=False, verbose=0, callbacks=[monitor])
            except Exception as error:
                if "RESOURCE_EXHAUSTED" in str(error) or type(error).__name__ == "ResourceExhaustedError":
                    raise RunError("The device is out of memory. Lower --batch-size or --patch-size.") from error
                raise
    if not monitor.finished:
        raise KeyboardInterrupt(f"Stopped at step {monitor.step}. Run the same command to resume.")


@contextmanager
def _stopping_on_signals(monitor: Monitor) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM asks for a checkpoint after the current step. A second one stops at once."""

    def handle(number: int, frame: object) -> None:
        if monitor.interrupted:
            raise KeyboardInterrupt
        monitor.interrupted = True

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
