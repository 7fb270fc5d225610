"""A run's settings, and the recipes that fill in those left open."""

from dataclasses import dataclass, field, replace
from typing import Any

from sr_keras.architectures import PRECISIONS, SCALES
from sr_keras.errors import UsageError, check_choice, check_positive

_PAPER: dict[str, dict[str, Any]] = {
    "mamnet": {"steps": 1_000_000, "batch_size": 16, "learning_rate": 1e-4},
    "cwsr": {"steps": 180_000, "batch_size": 32, "learning_rate": 1e-2},
}
# On a CPU, many small steps get further in the same time than few large ones.
_FAST: dict[tuple[str, bool], dict[str, Any]] = {
    ("mamnet", True): {"steps": 100_000, "batch_size": 20, "learning_rate": 7e-4},
    ("mamnet", False): {"steps": 10_000, "batch_size": 8, "learning_rate": 1e-3},
    ("cwsr", True): {"steps": 40_000, "batch_size": 24, "learning_rate": 1e-3},
    ("cwsr", False): {"steps": 3_000, "batch_size": 6, "learning_rate": 1e-3},
}


@dataclass(frozen=True)
class Settings:
    """Everything that decides a run's result. `None` leaves a value to the recipe; see docs/training.md."""

    data: list[str]
    model: str | None = None
    scales: list[int] = field(default_factory=list)
    network: dict[str, Any] = field(default_factory=dict)  # Further arguments of `mamnet` or `cwsr`.
    init: str | None = None
    val: str | None = None
    recipe: str = "fast"
    degradation: str = "bicubic"
    steps: int | None = None
    minutes: float | None = None
    batch_size: int | None = None
    patch_size: int | None = None
    learning_rate: float | None = None
    precision: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("recipe", self.recipe, ("fast", "paper"))
        check_choice("degradation", self.degradation, ("bicubic", "photo"))
        check_choice("precision", self.precision or "float32", PRECISIONS)
        for scale in self.scales:
            check_choice("scale", scale, SCALES)
        names = ("steps", "minutes", "batch_size", "patch_size", "learning_rate")
        check_positive(**{name: getattr(self, name) for name in names})
        if self.steps and self.minutes:
            raise UsageError("Give `steps` or `minutes`, not both.")
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"`seed` must be from 0 to {2**32 - 1}, got {self.seed}.")

    def with_recipe(self, *, accelerated: bool, fastest: str) -> "Settings":
        """Fills in what is open, for a machine with or without an accelerator. `model` and `scales` are set."""
        model, scale = str(self.model), max(self.scales)
        defaults: dict[str, Any]
        if self.recipe == "paper":
            defaults = _PAPER[model] | {"patch_size": 48 if model == "mamnet" else 240 // scale}
        else:
            defaults = _FAST[model, accelerated].copy()
            sizes = (64, 32) if model == "mamnet" else (96 // scale, 48 // scale)
            defaults["patch_size"] = sizes[0] if accelerated else sizes[1]
            if self.init:
                defaults["learning_rate"] = 4e-4 if accelerated else 1e-4
        defaults["precision"] = fastest
        if self.minutes:
            del defaults["steps"]
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})
