"""What both models share: a functional graph that is saved and rebuilt from its arguments."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np

from sr_keras.layers.base import Tensor


class Network(keras.Model):
    """Maps RGB floats in 0-255, `(b, h, w, 3)`, to `(b, scale * h, scale * w, 3)`."""

    def __init__(
        self, low_res: Tensor, high_res: Tensor, arguments: dict[str, Any], name: str, dtype: str | None
    ) -> None:
        super().__init__(inputs=low_res, outputs=high_res, name=name)
        self.dtype_policy: Any = dtype or keras.config.dtype_policy()  # `compile` reads it to choose loss scaling.
        self._arguments = tuple(arguments.items())
        self.scale: int = arguments["scale"]

    @property
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments that shape the network."""
        return dict(self._arguments)

    def get_config(self) -> dict[str, Any]:
        return {**self.arguments, "name": self.name, "dtype": self.dtype_policy.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)

    def rebuilt(self, **changes: Any) -> Self:
        """A copy with the same weights and other arguments, such as `dtype="mixed_float16"`."""
        copy = self.from_config({**self.get_config(), **changes})
        copy.assign(self.arrays())
        return copy

    def named_weights(self) -> dict[str, keras.Variable]:
        return {weight_name(weight): weight for weight in self.weights}

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of every weight, by `layer/weight` name."""
        return {name: np.array(weight.numpy()) for name, weight in self.named_weights().items()}

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Sets every weight from `arrays`."""
        for name, weight in self.named_weights().items():
            weight.assign(np.asarray(arrays[name], "float32"))


def weight_name(weight: keras.Variable) -> str:
    return "/".join(weight.path.split("/")[-2:])
