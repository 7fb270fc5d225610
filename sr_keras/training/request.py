"""What a caller asks of a run. Nothing here loads Keras."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from sr_keras.architectures import PRECISIONS, RECIPES
from sr_keras.data import DEGRADATIONS, MAX_SCALE
from sr_keras.errors import UsageError, check_choice, check_range

DEVICES = ("auto", "cpu")
LOSSES = ("pixel", "perceptual", "adversarial")
_WHOLE_NUMBERS = {"steps": (1, 10**9), "batch_size": (1, 100_000), "patch_size": (1, 10_000), "seed": (0, 2**32 - 1)}
_HIGHEST = {"minutes": 10**6, "learning_rate": 100}


@dataclass(frozen=True)
class Request:
    """The arguments of `train`, checked. `None` leaves a value to the recipe, or to the run that is resumed."""

    data: list[Any]
    model: Any = None  # A network's name or a Keras model.
    scales: list[int] = field(default_factory=list)
    network: Mapping[str, Any] = field(default_factory=dict)  # Further arguments of the network's constructor.
    init: Any = None
    teacher: Any = None
    val: Any = None
    recipe: str | None = None
    loss: str | None = None
    degradation: str | None = None
    steps: int | None = None
    minutes: float | None = None
    batch_size: int | None = None
    patch_size: int | None = None
    learning_rate: float | None = None
    precision: str | None = None
    seed: int | None = None
    extend: bool = False
    device: str = "auto"
    checkpoint_seconds: float = 30

    def __post_init__(self) -> None:
        for name, choices in {"recipe": RECIPES, "degradation": DEGRADATIONS, "precision": PRECISIONS}.items():
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        check_choice("loss", self.loss or "pixel", LOSSES)
        if self.recipe == "paper" and self.loss not in (None, "pixel"):
            raise UsageError(f"The papers train on pixels. Leave out `recipe` for the {self.loss} loss.")
        check_choice("device", self.device, DEVICES)
        for scale in self.scales:
            check_range("scale", scale, 2, MAX_SCALE)
        for name, limits in _WHOLE_NUMBERS.items():
            if (value := getattr(self, name)) is not None:
                check_range(name, value, *limits)
        for name, highest in _HIGHEST.items():
            if (value := getattr(self, name)) is not None and not 0 < _number(value) <= highest:
                raise UsageError(f"`{name}` must be above 0 and at most {highest:,}, got {value!r}.")
        if not 0 <= _number(self.checkpoint_seconds) < math.inf:
            raise UsageError(f"`checkpoint_seconds` must be a number from 0 up, got {self.checkpoint_seconds!r}.")
        if self.steps and self.minutes:
            raise UsageError("Give `steps` or `minutes`, not both.")
        if self.extend and not (self.steps or self.minutes):
            raise UsageError("--extend needs the run's new length in all, as --steps or --minutes.")

    @property
    def is_in_place(self) -> bool:
        """Whether the caller passed a model of their own to be trained."""
        return not (self.model is None or isinstance(self.model, str))


def _number(value: Any) -> float:
    return float(value) if isinstance(value, Real) else math.nan
