"""How a model runs on tiles, as plain data that can be cached and used without Keras."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

IMAGE = "<image>"  # The name of a graph's input. No layer can be called this.
CORE = "<core>"

Function = Callable[..., Sequence[np.ndarray]]
Block = tuple[int, int, np.ndarray]  # A part of the output: its top, its left and its pixels.
Progress = Callable[[float], object]  # Takes the share of the work done since the last call.


@dataclass
class Stage:
    """The part of a model between two poolings over the whole image.

    Its function takes `inputs`: `IMAGE`, features of the tile, statistics of the whole image, and `CORE`, the
    tile's own top, bottom, left and right within its halo. It returns the features in `outputs`. If it pools, the
    pooled features' height and width follow, then their mean over the core, then each of `statistics` over it.

    The last stage returns the image, and the sum of its unrounded values, which shows any NaN among them.
    """

    inputs: list[str]
    outputs: list[str]
    statistics: dict[str, str]  # The kind of each, by name.
    zoom: float  # Pixels of the pooled features for each input pixel, along an axis.


@dataclass
class Plan:
    scale: int
    multiple: int  # The model takes only heights and widths that this divides.
    working_values: float  # Numbers alive at once for each input pixel of a pass.
    pooling: str
    unknown: str | None = None  # What keeps the model from being tiled exactly, if anything does.
    stages: list[Stage] = field(default_factory=list)
    zooms: dict[str, float] = field(default_factory=dict)  # Of each feature that is carried between stages.
    halo: int = 0  # Input pixels of context that the farthest-reaching stage needs.
    alignment: int = 1  # Tiles start at multiples of this, so that their strides and pooling cells match.

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Plan":
        return cls(**{**fields, "stages": [Stage(**stage) for stage in fields["stages"]]})
