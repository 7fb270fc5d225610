"""The recipes' learning-rate schedules."""

from typing import Any

import keras
from keras import ops

from sr_keras.layers.base import Tensor, register

_MOST_WARM_UP_STEPS = 200.0
_FALLING_SHARE = 0.85


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """The rate at each step of a run of `steps` steps, which never exceeds `peak`.

    A run that is bounded by minutes learns its length as it goes, and puts a variable in place of `steps`.
    `extended_at` is the step at which a finished run was given more steps.
    """

    def __init__(self, peak: float, steps: Any, extended_at: int = 0) -> None:
        self.peak, self.steps, self.extended_at = peak, steps, extended_at

    def __call__(self, step: Tensor) -> Tensor:
        return self.peak * self.share_of_peak(ops.cast(step, "float32"))

    def share_of_peak(self, step: Tensor) -> Tensor:
        raise NotImplementedError

    def progress(self, step: Tensor) -> Tensor:
        return ops.minimum(step / self.steps, 1.0)

    def get_config(self) -> dict[str, Any]:
        return {"peak": self.peak, "steps": float(self.steps), "extended_at": self.extended_at}


@register
class Trapezoid(Schedule):
    """Warms up for at most 200 steps, stays flat to 15% of the run, and then falls linearly to 0."""

    def share_of_peak(self, step: Tensor) -> Tensor:
        warm_up_steps = ops.minimum((self.steps - self.extended_at) / 10, _MOST_WARM_UP_STEPS)
        warmed_up = ops.minimum((step - self.extended_at + 1) / warm_up_steps, 1.0)
        return ops.minimum(warmed_up, (1 - self.progress(step)) / _FALLING_SHARE)


@register
class Halving(Schedule):
    """Halves every 200,000 steps, as in EDSR, RCAN and MAMNet."""

    def share_of_peak(self, step: Tensor) -> Tensor:
        return ops.power(0.5, ops.floor(step / 200_000))


@register
class Geometric(Schedule):
    """Falls by the same factor at each step, to a hundredth at the end."""

    def share_of_peak(self, step: Tensor) -> Tensor:
        return ops.power(0.01, self.progress(step))
