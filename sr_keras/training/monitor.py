"""The callback that paces a run: when to checkpoint, when to stop, and whether it has diverged."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np

from sr_keras.errors import RunError
from sr_keras.training.devices import Devices
from sr_keras.training.folder import Checkpoint
from sr_keras.training.health import PATIENCE
from sr_keras.training.progress import Progress, ProgressCallback
from sr_keras.training.settings import Settings
from sr_keras.training.trainer import Trainer

# Takes the step, the seconds trained and the values to log. Saves the run, and returns its validation scores.
Record = Callable[[int, float, dict[str, float]], Mapping[str, float]]
_FIRST_CHECKPOINT_SECONDS = 5
_FEWEST_CHECKPOINTS = 12  # In a run that is bounded by minutes, since each one corrects the schedule's length.


class Monitor(keras.callbacks.Callback):
    """Calls `record` every `interval` seconds, at the end, and when `interrupted` is set."""

    def __init__(
        self,
        trainer: Trainer,
        settings: Settings,
        devices: Devices,
        start: Checkpoint,
        *,
        interval: float,
        record: Record,
        progress: ProgressCallback | None,
    ) -> None:
        super().__init__()
        # Not `self.model`: on JAX, reading that copies the whole state back, which costs as much as a step.
        self._trainer = trainer
        self._settings, self._devices = settings, devices
        self._record, self._progress = record, progress
        self._health = trainer.objective.health(penalised=trainer.is_penalised)
        self._budget = (settings.minutes or 0) * 60
        self._interval = min(interval, self._budget / _FEWEST_CHECKPOINTS) if self._budget else interval
        self.step, self.seconds, self.interrupted = start.step, start.seconds, False
        self._recorded_step, self._loss_sum = start.step, 0.0
        self._clock_zero: float | None = None
        self._scores: Mapping[str, float] = {}

    @property
    def finished(self) -> bool:
        return Checkpoint({}, self.step, self.seconds).has_reached(self._settings.steps, self._settings.minutes)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        steps = self._trainer.steps_per_execution
        if self._settings.steps:
            steps = min(steps, self._settings.steps - self.step)  # The last call may be a short one.
        self.step += steps
        self.seconds, interrupted = self._devices.largest_of_each(self._read_clock(), self.interrupted)
        self._check_loss(logs["loss"], steps)

        speed = (self.step - self._timed_step) / max(self.seconds - self._timed_seconds, 1e-9)
        is_due = self.finished or bool(interrupted) or self.seconds >= self._due
        saved = is_due and self._health.good
        if saved:
            self._checkpoint(logs, speed)
        if self._progress and self._devices.is_chief:
            self._progress(self._describe(logs["loss"], speed, saved=saved))
        self._trainer.stop_training = self.finished or bool(interrupted)

    def _read_clock(self) -> float:
        """The seconds trained. The clock starts after the first call, which leaves compiling out."""
        if self._clock_zero is None:
            self._clock_zero = time.monotonic() - self.seconds
            self._timed_step, self._timed_seconds = self.step, self.seconds
            self._due = self.seconds + min(self._interval, _FIRST_CHECKPOINT_SECONDS)
        return time.monotonic() - self._clock_zero

    def _check_loss(self, mean_since_record: float, steps: int) -> None:
        loss_sum = mean_since_record * (self.step - self._recorded_step)
        latest_loss = (loss_sum - self._loss_sum) / steps
        self._loss_sum = loss_sum
        if self._health.diverged(latest_loss, steps) or (self.finished and not self._health.good):
            raise self._divergence(f"the loss is {latest_loss:.3g}")

    def _checkpoint(self, logs: dict[str, float], speed: float) -> None:
        trainer = self.model  # Syncs the state on JAX.
        dropped = getattr(trainer.optimizer, "dropped", None)
        if dropped is not None and dropped.numpy() >= PATIENCE:
            raise self._divergence("its gradients are not finite")
        if not all(np.isfinite(weight.numpy()).all() for weight in trainer.weights):
            raise self._divergence("its weights are not finite")
        if self._budget and speed:
            steps_left = round(speed * max(self._budget - self.seconds, 0))
            trainer.schedule.steps.assign(float(self.step + max(steps_left, 0 if self.finished else 1)))

        values = {**logs, "learning_rate": float(trainer.schedule(trainer.optimizer.iterations))}
        values["patches_per_second"] = speed * self._settings.batch_size
        self._scores = self._record(self.step, self.seconds, values)
        trainer.reset_metrics()
        self._recorded_step, self._loss_sum = self.step, 0.0
        self._timed_step, self._timed_seconds = self.step, self.seconds
        self._due = self._devices.largest(self._read_clock() + self._interval)

    def _describe(self, loss: float, speed: float, *, saved: bool) -> Progress:
        if steps := self._settings.steps:
            done = self.step / steps
            seconds_left = (steps - self.step) / speed if speed else float("nan")
        else:
            done = min(self.seconds / self._budget, 1)
            seconds_left = max(self._budget - self.seconds, 0)
        return Progress(self.step, done, seconds_left, loss, speed * self._settings.batch_size, self._scores, saved)

    def _divergence(self, cause: str) -> RunError:
        return RunError(
            f"Training diverged at step {self.step}: {cause}. The run folder keeps the weights of step "
            f"{self._recorded_step}; start a new run from it with --init and a lower --learning-rate."
        )
