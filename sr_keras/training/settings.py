"""A run's resolved settings: everything that decides its result."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sr_keras.data.sets import identify
from sr_keras.errors import UsageError
from sr_keras.training.devices import Devices
from sr_keras.training.request import Request
from sr_keras.training.start import Start
from sr_keras.training.teaching import Teacher


@dataclass(frozen=True)
class Settings:
    """What `settings.json` holds.

    A field that is added later needs a default, which must describe the runs that were made without it.
    """

    data: list[str]
    model: str
    scales: list[int]
    network: dict[str, Any]
    init: str | None
    val: str | None
    recipe: str
    degradation: str
    steps: int | None  # One of `steps` and `minutes` is set.
    minutes: float | None
    batch_size: int
    patch_size: int
    learning_rate: float
    precision: str
    seed: int
    teacher: str | None = None
    loss: str = "pixel"
    extended_at: int = 0
    accelerated: bool | None = None  # Whether it started on a GPU or TPU.
    units: dict[str, float] = field(default_factory=dict)
    images: int = 0
    pixels: int = 0
    # What the names above held when the run started, so that files may move and may not change.
    digests: dict[str, str] = field(default_factory=dict)


def resolve(
    request: Request, start: Start, teacher: Teacher | None, devices: Devices, stored: Mapping[str, Any]
) -> Settings:
    """Fills in what `request` leaves open. Defaults depend on the machine, so a `stored` run keeps its own."""
    recipe, scale = start.recipe, max(start.scales)
    sizes = recipe.sizes(scale, accelerated=devices.accelerated)
    multiple = math.lcm(start.multiple, teacher.multiple if teacher else 1)
    count = len(devices.names)
    defaults = {
        "steps": sizes.steps,
        "batch_size": sizes.batch_size * count if recipe.name == "fast" else _round_up(sizes.batch_size, count),
        "patch_size": _round_up(sizes.patch_size, multiple),
        "learning_rate": recipe.learning_rate(scale, accelerated=devices.accelerated, fine_tuning=start.is_trained),
        "precision": start.precision or devices.fastest_dtype,
    }

    def chosen(name: str) -> Any:
        return getattr(request, name) or stored.get(name) or defaults[name]

    if chosen("patch_size") % multiple:
        raise UsageError(f"This model needs a `patch_size` that {multiple} divides, got {chosen('patch_size')}.")
    minutes = request.minutes or (None if request.steps else stored.get("minutes"))
    return Settings(
        data=[identify(name) for name in request.data],
        model=start.kind,
        scales=start.scales,
        network=start.arguments,
        init=start.origin.name if start.origin else None,
        val=identify(request.val) if request.val else None,
        recipe=recipe.name,
        degradation=request.degradation or start.degradation,
        steps=None if minutes else int(chosen("steps")),
        minutes=minutes and float(minutes),
        batch_size=int(chosen("batch_size")),
        patch_size=int(chosen("patch_size")),
        learning_rate=float(chosen("learning_rate")),
        precision=chosen("precision"),
        seed=int(request.seed or 0),
        teacher=teacher.name if teacher else None,
        loss=request.loss or "pixel",
        extended_at=stored.get("extended_at", 0),
        accelerated=stored.get("accelerated") if stored else devices.accelerated,
        units=stored.get("units", recipe.units(start.model)),
        digests=start.digests | ({"teacher": teacher.digest} if teacher else {}),
    )


def _round_up(size: int, multiple: int) -> int:
    return math.ceil(size / multiple) * multiple
