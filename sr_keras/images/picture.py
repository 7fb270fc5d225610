"""An image's pixels, with everything else that its file said."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import BinaryIO, NamedTuple

import numpy as np

from sr_keras.images import geotiff, ifd, xmp
from sr_keras.images.photoshop import Resources


@dataclass
class Metadata:
    """Each part is empty if the file had none."""

    icc_profile: bytes = b""
    exif: bytes = b""  # From its TIFF header on.
    xmp: bytes = b""
    photoshop: Resources = field(default_factory=dict)
    resolution_unit: str = ""  # "in" or "cm".
    png_chunks: list[tuple[bytes, bytes]] = field(default_factory=list)  # Each one's type and data.
    jpeg_comments: list[bytes] = field(default_factory=list)
    geotiff: ifd.Directory = field(default_factory=dict)
    extra_samples: list[int] = field(default_factory=list)  # TIFF's kind for each channel after the colours.
    lossy: bool = False  # Whether the file's codec had thrown detail away.
    duration: float | None = None  # How long a frame of an animation is shown, in milliseconds.
    plays: int = 0  # How many times the animation runs. 0 is for ever.
    left_out: list[str] = field(default_factory=list)  # In words, what the file held that no output can carry.


@dataclass
class Picture:
    """uint8, uint16 or float32 pixels `(h, w, c)`: grey or RGB, with alpha last if c is 2 or 4.

    `extra_channels` are a TIFF's masks or further bands, each `(h, w, 1)`. They are neither colour nor alpha.
    """

    pixels: np.ndarray
    pixels_per_mm: tuple[float, float] = (72 / 25.4, 72 / 25.4)
    metadata: Metadata = field(default_factory=Metadata)
    extra_channels: Sequence[np.ndarray] = ()

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[2] in (2, 4)

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + sum(channel.nbytes for channel in self.extra_channels)

    def enlarged_to(self, pixels: np.ndarray, extra_channels: Sequence[np.ndarray] = ()) -> "Picture":
        """The same picture with more pixels: at the same physical size, and the same place in a map or panorama."""
        height, width = pixels.shape[:2]
        across, down = width / self.pixels.shape[1], height / self.pixels.shape[0]
        metadata = replace(
            self.metadata,
            xmp=xmp.resized(self.metadata.xmp, width, height, across, down),
            geotiff=geotiff.resized(self.metadata.geotiff, across, down),
        )
        pixels_per_mm = (self.pixels_per_mm[0] * across, self.pixels_per_mm[1] * down)
        return Picture(pixels, pixels_per_mm, metadata, extra_channels)


class EncodedFrame(NamedTuple):
    """One frame of an animation, encoded as a still."""

    file: BinaryIO
    width: int
    height: int
    has_alpha: bool
    start: float  # In seconds, as the end is.
    end: float
    plays: int

    def ticks(self, per_second: int) -> int:
        """Its duration. The start and the end are rounded, so that errors do not add up over the frames."""
        return round(self.end * per_second) - round(self.start * per_second)
