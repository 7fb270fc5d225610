"""The callback that paces a run: progress, validation, logs, checkpoints, and stopping."""

import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from tqdm import tqdm

from sr_keras.errors import RunError
from sr_keras.models import Network
from sr_keras.training.devices import Devices
from sr_keras.training.health import PATIENCE, Health
from sr_keras.training.recipes import Schedule
from sr_keras.training.settings import Settings

# Takes the step, the seconds trained and the values to log; saves them, and returns the validation PSNR.
Report = Callable[[int, float, dict[str, float]], float]


class Monitor(keras.callbacks.Callback):
    """Calls `report` every `interval` seconds, at the end, and when `interrupted` is set."""

    def __init__(
        self,
        model: Network,
        settings: Settings,
        schedule: Schedule,
        devices: Devices,
        report: Report,
        *,
        step: int,
        seconds: float,
        interval: float,
    ) -> None:
        super().__init__()
        # Not `self.model`: on JAX, reading that copies the whole state back, which costs as much as a step.
        self._network, self._settings, self._schedule = model, settings, schedule
        self._devices, self._report = devices, report
        self._stride: int = model.steps_per_execution
        self._budget = settings.minutes and settings.minutes * 60
        self._interval = min(interval, self._budget / 12) if self._budget else interval
        self._health = Health(squared=settings.model == "cwsr")
        self._total = round(float(schedule.total.numpy()))
        self._reported, self._loss_sum = step, 0.0
        self._mark: tuple[int, float] | None = None
        self._started = self._psnr = float("nan")
        self.step, self.seconds, self.interrupted = step, seconds, False

    @property
    def finished(self) -> bool:
        return self.step >= self._total or bool(self._budget and self.seconds >= self._budget)

    def on_train_begin(self, logs: Any = None) -> None:
        self._bar = tqdm(
            total=self._budget or self._total,
            initial=self.seconds if self._budget else self.step,
            bar_format="{percentage:3.0f}%|{bar}| {desc}, {remaining} left",
            desc="compiling",
            disable=None if self._devices.worker == 0 else True,
        )

    def close(self) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.step += self._stride
        if self._mark is None:  # The clock starts once the step has compiled.
            self._started, self._mark = time.monotonic() - self.seconds, (self.step, self.seconds)
            self._due = self.seconds + min(self._interval, 5)
        self.seconds, interrupted = self._devices.agree(time.monotonic() - self._started, self.interrupted)

        loss_sum = logs["loss"] * (self.step - self._reported)  # Keras gives the mean since the last report.
        loss, self._loss_sum = (loss_sum - self._loss_sum) / self._stride, loss_sum
        if self._health.diverged(loss, self._stride) or (self.finished and not self._health.good):
            raise self._divergence(f"the loss is {loss:.3g}")

        speed = (self.step - self._mark[0]) / max(self.seconds - self._mark[1], 1e-9)
        if self._health.good and (self.finished or interrupted or self.seconds >= self._due):
            self._checkpoint(logs, speed)
        self._bar.set_description_str(self._status(logs["loss"], speed), refresh=False)
        self._bar.update(min(self.seconds if self._budget else self.step, self._bar.total) - self._bar.n)
        self._network.stop_training = self.finished or bool(interrupted)

    def _status(self, loss: float, speed: float) -> str:
        patches = speed * (self._settings.batch_size or 0)
        score = "pending" if np.isnan(self._psnr) else f"{self._psnr:.2f} dB"
        return f"step {self.step}, loss {loss:.4g}, val PSNR {score}, {patches:.0f} patches/s"

    def _checkpoint(self, logs: dict[str, float], speed: float) -> None:
        network = self.model  # Syncs the state on JAX.
        if hasattr(network.optimizer, "dropped") and network.optimizer.dropped.numpy() >= min(PATIENCE, self.step + 1):
            raise self._divergence("its gradients are not finite")
        if not all(np.isfinite(weight.numpy()).all() for weight in network.weights):
            raise self._divergence("its weights are not finite")
        if self._budget:
            self._total = self.step + (0 if self.finished else round(speed * (self._budget - self.seconds)))
            self._schedule.total.assign(float(self._total))
        values = {**logs, "learning_rate": float(network.optimizer.learning_rate)}
        values["patches_per_second"] = speed * (self._settings.batch_size or 0)
        self._psnr = self._report(self.step, self.seconds, values)
        network.reset_metrics()
        self._reported, self._loss_sum, self._mark = self.step, 0.0, (self.step, self.seconds)
        self._due = time.monotonic() - self._started + self._interval
        (self._due,) = self._devices.agree(self._due)
        if self._bar.disable and self._devices.worker == 0:
            left = self._budget - self.seconds if self._budget else (self._total - self.step) / max(speed, 1e-9)
            print(f"{self._status(logs['loss'], speed)}, {tqdm.format_interval(max(left, 0))} left", flush=True)

    def _divergence(self, cause: str) -> RunError:
        return RunError(
            f"Training diverged at step {self.step}: {cause}. The run folder keeps the weights of step "
            f"{self._reported}; start a new run from it with --init and a lower --learning-rate."
        )
