"""How a model is trained: its sizes, loss, optimizer and schedule. A network's own recipe is in its folder."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras

from sr_keras.architectures import RECIPES
from sr_keras.errors import UsageError, check_choice, check_positive
from sr_keras.losses import Charbonnier
from sr_keras.optimizers import Muon
from sr_keras.schedules import Halving, Schedule, Trapezoid


class Sizes(NamedTuple):
    steps: int
    batch_size: int  # The `fast` recipe's is for each device, and the `paper` recipe's for all of them.
    patch_size: int
    learning_rate: float


class Recipe:
    """The recipe called `name` for any model. Its `paper` is the one that EDSR, RCAN and MAMNet share.

    A model's class can name a subclass of this as its `recipe_class`.
    """

    max_norm = 50.0  # Of the gradient.
    first_loss_scale = 2.0**10
    paper_schedule: type[Schedule] = Halving
    weightless_arguments: tuple[str, ...] = ()  # The network's arguments that fine-tuning may change.

    def __init__(self, name: str = "fast") -> None:
        check_choice("recipe", name, RECIPES)
        self.name = name

    def scale_arguments(self, scales: Sequence[int]) -> dict[str, Any]:
        """The network's arguments for training on `scales`."""
        if len(scales) > 1:
            raise UsageError(f"This network trains at one scale, got {', '.join(map(str, scales))}.")
        return {"scale": scales[0]}

    def initialize(self, model: keras.Model, seed: int) -> None:
        """Draws a new network's first weights, where those of its layers do not suit."""

    def sizes(self, scale: int, *, accelerated: bool) -> Sizes:
        if self.name == "paper":
            return Sizes(1_000_000, 16, 48, 1e-4)
        # On a CPU, many small steps get further in the same time than few large ones.
        return Sizes(100_000, 20, 64, 7e-4) if accelerated else Sizes(10_000, 8, 32, 1e-3)

    def learning_rate(self, scale: int, *, accelerated: bool, fine_tuning: bool) -> float:
        if fine_tuning and self.name == "fast":
            return 4e-4 if accelerated else 1e-4
        return self.sizes(scale, accelerated=accelerated).learning_rate

    def loss(self) -> keras.losses.Loss | None:
        """None stands for the model's own."""
        return Charbonnier() if self.name == "fast" else keras.losses.MeanAbsoluteError()

    def error_in_levels(self, loss: float) -> float:
        """About how many levels of 0-255 the output is off, at this loss."""
        return loss

    def units(self, model: keras.Model) -> dict[str, float]:
        """`Muon`'s factors for the weights that are far larger or smaller than the others."""
        return {}

    def schedule(self, peak: float, steps: float, extended_at: int = 0) -> Schedule:
        return (Trapezoid if self.name == "fast" else self.paper_schedule)(peak, steps, extended_at)

    def optimizer(self, schedule: Schedule, units: Mapping[str, float], *, float16: bool) -> keras.Optimizer:
        """With `float16` it scales the loss itself."""
        if self.name == "fast":
            loss_scale = self.first_loss_scale if float16 else None
            return Muon(schedule, max_norm=self.max_norm, units=dict(units), loss_scale=loss_scale)
        adam = keras.optimizers.Adam(schedule, epsilon=1e-8)
        return keras.optimizers.LossScaleOptimizer(adam) if float16 else adam


def recipe_for(model: keras.Model | type[keras.Model], name: str = "fast") -> Recipe:
    return getattr(model, "recipe_class", Recipe)(name)


def compile_arguments(
    model: keras.Model, steps: int, *, recipe: str = "fast", learning_rate: float | None = None
) -> dict[str, Any]:
    """The optimizer and loss that `train` would use, for `model.compile(**compile_arguments(model, steps))`.

    Args:
        model: Any Keras model. Under "mixed_float16", `compile` adds loss scaling as for any optimizer.
        steps: The length of the whole training, over all epochs, which the schedule is fitted to.
        recipe: "fast" or "paper".
        learning_rate: The peak rate; by default the recipe's for training from random weights on a GPU.
    """
    check_positive(steps=steps, learning_rate=learning_rate)
    own = recipe_for(model, recipe)
    peak = learning_rate or own.learning_rate(getattr(model, "scale", 1), accelerated=True, fine_tuning=False)
    optimizer = own.optimizer(own.schedule(peak, steps), own.units(model), float16=False)
    return {"optimizer": optimizer, "loss": own.loss()}
