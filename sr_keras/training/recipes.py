"""What each recipe means for a model: its first weights, its optimizer, its schedule and its loss."""

from typing import Any

import keras
import numpy as np
from keras import ops

from sr_keras.layers.base import Tensor
from sr_keras.layers.luma import LEVELS_PER_UNIT
from sr_keras.losses import Charbonnier
from sr_keras.models import MAMNet, Network
from sr_keras.training.muon import Muon
from sr_keras.training.settings import Settings

PIXEL_UNIT = 48  # MAMNet trains as if pixels were divided by this, which keeps its features near 1.
_UNITS = {
    "head/kernel": 1 / PIXEL_UNIT,
    "tail/kernel": PIXEL_UNIT,
    "tail/bias": PIXEL_UNIT,
    # CWSR's corrections are a small part of its signal's range.
    **{f"{layer}/{weight}": 0.05 for layer in ("cnn18", "shallow") for weight in ("kernel", "bias")},
}
_GAINS = {"head": 1.0, "conv1": 1.0, "fc1": 1.0, "up": 0.7, "csd": 0.5}


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """The rate at each step. `total` is a variable, since a run bounded by minutes learns its length as it goes."""

    total: keras.Variable

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __call__(self, step: Tensor) -> Tensor:
        step, peak = ops.cast(step, "float32"), self._settings.learning_rate
        progress = ops.minimum(step / self.total, 1.0)
        if self._settings.recipe == "fast":
            warm_up = (step + 1) / ops.minimum(self.total / 10, 200.0)
            return peak * ops.minimum(ops.minimum(warm_up, 1.0), (1 - progress) / 0.85)
        if self._settings.model == "mamnet":
            return peak * ops.power(0.5, ops.floor(step / 200_000))
        return peak * ops.power(0.01, progress)


def initialize(model: Network, settings: Settings) -> None:
    """Draws the `fast` recipe's first weights for MAMNet. Other runs keep the layers' own."""
    if settings.recipe != "fast" or not isinstance(model, MAMNet):
        return
    rng = np.random.default_rng(settings.seed)
    for name, weight in model.named_weights().items():
        if name.endswith("kernel"):
            gain = next((gain for part, gain in _GAINS.items() if part in name), 0.3)
            shape = tuple(weight.shape)
            fan_in = 9 if "csd" in name else np.prod(shape[:-1])
            # One kernel for all sub-pixels, so that the upsampler starts without a checkerboard.
            repeats = shape[-1] // shape[-2] if name.startswith("up") else 1
            values = np.tile(rng.standard_normal((*shape[:-1], shape[-1] // repeats)), repeats)
            weight.assign((values * gain / np.sqrt(fan_in) * _UNITS.get(name, 1)).astype("float32"))


def compile_model(model: Network, settings: Settings, **options: Any) -> Schedule:
    """Compiles `model` and builds its optimizer. `options` go to `model.compile`."""
    schedule, mamnet = Schedule(settings), isinstance(model, MAMNet)
    if settings.recipe == "fast":
        max_norm = 50 if mamnet else 50 / LEVELS_PER_UNIT**2  # 50 for a loss in levels.
        loss_scale = (2**10 if mamnet else 2**16) if settings.precision == "float16" else None
        optimizer = Muon(schedule, max_norm=max_norm, units=_UNITS, loss_scale=loss_scale)
        loss = Charbonnier()
    else:
        optimizer = keras.optimizers.Adam(schedule, epsilon=1e-8)
        loss = keras.losses.MeanAbsoluteError()
    schedule.total = optimizer.add_variable((), keras.initializers.Constant(settings.steps or 1e9), name="total")
    model.compile(optimizer, loss if mamnet else None, auto_scale_loss=settings.recipe == "paper", **options)
    model.optimizer.build(model.trainable_variables)
    if mamnet:  # Building the loss now keeps `fit` from spending a batch on that.
        model.compute_loss(y=ops.zeros((1, 1, 1, 3)), y_pred=ops.zeros((1, 1, 1, 3)))
    return schedule
