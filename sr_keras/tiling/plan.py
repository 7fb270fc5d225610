"""How a network runs on tiles, as plain data that can be cached and used without Keras."""

from dataclasses import dataclass
from typing import Any

IMAGE = "low_res"
CORE = "core"


@dataclass
class Stage:
    """The part of a network between two poolings over the whole image.

    Its function takes `inputs`: `IMAGE`, features of the tile, statistics of the whole image, and `CORE`,
    the tile's own top, bottom, left and right within its halo. It returns the features in `outputs`, then
    for each of `pools` the core's statistic and the core's mean. The last stage returns the image alone.
    """

    inputs: list[str]
    outputs: list[str]
    pools: dict[str, str]  # The kind of each statistic, by name.


@dataclass
class Plan:
    scale: int
    margin: int  # Pixels to mirror around the image before the stages, and to crop off after them.
    stages: list[Stage]
    zooms: dict[str, float]  # Pixels of each carried feature for each input pixel, along an axis.
    halo: int  # Input pixels of context that the farthest-reaching stage needs.
    alignment: int  # Tiles start at multiples of this, so that their wavelet or pooling cells match.
    working_values: float  # Numbers alive at once for each input pixel of a pass.
    pooling: str

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Plan":
        return cls(**{**fields, "stages": [Stage(**stage) for stage in fields["stages"]]})
