"""How MAMNet is trained. Its `fast` recipe trains as if pixels were divided by 48, which keeps features near 1."""

import keras
import numpy as np

from sr_keras.graph.weights import named_weights
from sr_keras.recipes import Recipe

PIXEL_UNIT = 48
_UNITS = {"head/kernel": 1 / PIXEL_UNIT, "tail/kernel": PIXEL_UNIT, "tail/bias": PIXEL_UNIT}
_GAINS = {"head": 1.0, "conv1": 1.0, "fc1": 1.0, "up": 0.7, "csd": 0.5}  # By a part of the kernel's name.
_OTHER_GAIN = 0.3


class MAMNetRecipe(Recipe):
    weightless_arguments = ("margin",)

    def initialize(self, model: keras.Model, seed: int) -> None:
        if self.name == "paper":
            return  # The layers have the authors' initialisation.
        rng = np.random.default_rng(seed)
        for name, weight in named_weights(model).items():
            if name.endswith("kernel") and "lora" not in name:
                weight.assign(_draw_kernel(name, tuple(weight.shape), rng))

    def units(self, model: keras.Model) -> dict[str, float]:
        """None for weights that began with the authors' initialisation, whose features are in levels.

        The tail's kernel is about as large as the head's in those, and over 100 times larger in the `fast` recipe's.
        """
        weights = named_weights(model)
        head, tail = (np.std(weights[f"{layer}/kernel"].numpy()) for layer in ("head", "tail"))
        return dict(_UNITS) if tail > 10 * head else {}


def _draw_kernel(name: str, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    gain = next((gain for part, gain in _GAINS.items() if part in name), _OTHER_GAIN)
    fan_in = 9 if "csd" in name else np.prod(shape[:-1])
    # One kernel for all sub-pixels, so that the upsampler starts without a checkerboard.
    repeats = shape[-1] // shape[-2] if name.startswith("up") else 1
    values = np.tile(rng.standard_normal((*shape[:-1], shape[-1] // repeats)), repeats)
    return (values * gain / np.sqrt(fan_in) * _UNITS.get(name, 1)).astype("float32")
