"""How CWSR is trained. Both recipes use its own loss, a squared error in the units of its signal."""

import math
from collections.abc import Sequence
from typing import Any

import keras

from sr_keras.layers.luma import LEVELS_PER_UNIT
from sr_keras.recipes import Recipe, Sizes
from sr_keras.schedules import Geometric


class CWSRRecipe(Recipe):
    max_norm = Recipe.max_norm / LEVELS_PER_UNIT**2
    first_loss_scale = 2.0**16
    paper_schedule = Geometric
    weightless_arguments = ("margin",)

    def scale_arguments(self, scales: Sequence[int]) -> dict[str, Any]:
        """A batch of several scales arrives enlarged already."""
        return {"scale": scales[0] if len(scales) == 1 else 1, "trained_scales": list(scales)}

    def sizes(self, scale: int, *, accelerated: bool) -> Sizes:
        if self.name == "paper":
            return Sizes(180_000, 32, 240 // scale, 1e-2)
        return Sizes(40_000, 24, 96 // scale, 1e-3) if accelerated else Sizes(3_000, 6, 48 // scale, 1e-3)

    def loss(self) -> None:
        return None

    def error_in_levels(self, loss: float) -> float:
        return math.sqrt(max(loss, 0)) * LEVELS_PER_UNIT

    def units(self, model: keras.Model) -> dict[str, float]:
        """The two corrections are a small part of the signal's range."""
        return {f"{layer}/{weight}": 0.05 for layer in ("cnn18", "shallow") for weight in ("kernel", "bias")}
