"""Runs `fit` from a checkpoint to the end of a run, or until it is stopped."""

import itertools
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sr_keras.data.pipeline import PatchSource
from sr_keras.data.pool import Pool
from sr_keras.errors import RunError
from sr_keras.hardware import is_out_of_memory
from sr_keras.training.devices import Devices
from sr_keras.training.folder import Checkpoint
from sr_keras.training.monitor import Monitor
from sr_keras.training.settings import Settings
from sr_keras.training.state import restore_state
from sr_keras.training.trainer import Trainer


def resume(trainer: Trainer, settings: Settings, checkpoint: Checkpoint) -> None:
    """Gives `trainer` the checkpoint's state, but for the run's length, which extending changes."""
    restore_state(trainer, checkpoint.arrays)
    if settings.steps:
        trainer.schedule.steps.assign(float(settings.steps))
    elif settings.minutes and checkpoint.seconds and checkpoint.step == settings.extended_at:
        trainer.schedule.steps.assign(checkpoint.step * settings.minutes * 60 / checkpoint.seconds)


def fit(trainer: Trainer, settings: Settings, pool: Pool, devices: Devices, monitor: Monitor) -> None:
    batches = _batches(settings, pool, devices, monitor.step)
    with _stopping_on_signals(monitor):
        try:
            trainer.fit(batches, steps_per_epoch=2**31 - 1, shuffle=False, verbose=0, callbacks=[monitor])
        except Exception as error:
            if is_out_of_memory(error):
                raise RunError(
                    f"The device is out of memory for {settings.batch_size} patches of {settings.patch_size} pixels. "
                    "Start a new run with a lower --batch-size or --patch-size."
                ) from error
            raise
    if not monitor.finished:
        raise KeyboardInterrupt(f"Stopped at step {monitor.step}. Run the same command to resume.")


def _batches(settings: Settings, pool: Pool, devices: Devices, step: int) -> Any:
    source = PatchSource(
        pool.pairs,
        settings.scales,
        settings.patch_size,
        settings.batch_size,
        degradation=settings.degradation,
        uniform=settings.recipe == "paper",
        seed=settings.seed,
    )
    batches = source.stream(step, devices.worker, devices.workers)
    if not settings.steps or devices.compile_options()["steps_per_execution"] == 1:
        return batches
    # Where a call takes many steps, the end of the data cuts the last call short.
    left = settings.steps - step
    return batches.take(left) if hasattr(batches, "take") else (batch for batch in itertools.islice(batches, left))


@contextmanager
def _stopping_on_signals(monitor: Monitor) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM asks for a checkpoint after the current step. A second one stops at once."""

    def handle(number: int, frame: object) -> None:
        if monitor.interrupted:
            raise KeyboardInterrupt
        monitor.interrupted = True

    gets_signals = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if gets_signals else ()
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
