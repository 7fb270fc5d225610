"""Reduces an animation's frames to 256 colours, quickly, and without colours changing where nothing moves."""

import io
import math

import numpy as np
from PIL import Image

from sr_keras.images import vips
from sr_keras.images.gif import CLEAR

_SAMPLED_PIXELS = 30_000
_TOLERATED_ERROR = 1.5  # A palette is kept until its squared error has grown this many times.


class Quantizer:
    """There is no dither, which would crawl from frame to frame."""

    def __init__(self) -> None:
        self._centres = Image.new("P", (1, 1))  # A pixel gets the index of the nearest of these.
        self._colours = np.zeros((256, 3), np.uint8)  # What each index is shown as.
        self._limit = 0.0  # Of the squared error. It is 0 until there is a palette.

    def __call__(self, pixels: np.ndarray) -> Image.Image:
        """The palette image of 8-bit `(h, w, 1 to 4)` pixels."""
        height, width, channels = pixels.shape
        has_alpha = channels in (2, 4)
        rgb = np.broadcast_to(pixels[..., : channels - has_alpha], (height, width, 3))
        stride = math.ceil(math.sqrt(height * width / _SAMPLED_PIXELS))
        sample = np.ascontiguousarray(rgb[::stride, ::stride])
        if not self._limit or self._error(sample) > self._limit:
            self._fit(sample)
        indexes = self._indexes(rgb)
        if has_alpha:
            indexes[pixels[..., -1] < 128] = CLEAR
        image = Image.fromarray(indexes)
        image.putpalette(self._colours.tobytes())
        return image

    def _indexes(self, rgb: np.ndarray) -> np.ndarray:
        return np.array(Image.fromarray(rgb).quantize(palette=self._centres, dither=Image.Dither.NONE))

    def _error(self, sample: np.ndarray) -> float:
        return float(np.square(self._colours[self._indexes(sample)] - sample.astype(np.float32)).mean())

    def _fit(self, sample: np.ndarray) -> None:
        """libvips chooses better colours than Pillow, but takes ten times as long to apply them."""
        with vips.in_use():
            vips.save(vips.wrap(sample).copy(interpretation="srgb"), file := io.BytesIO(), "GIF", effort=1, dither=0)
        counted = sorted(Image.open(file).convert("RGB").getcolors() or [], reverse=True)
        centres = np.array([colour for _, colour in counted[:CLEAR]], np.uint8)
        self._centres = Image.new("P", (1, 1))
        self._centres.putpalette(centres.tobytes())
        self._colours[: len(centres)] = centres
        # Pillow matches only to within four levels. The median of an index's pixels keeps a flat colour exact.
        indexes = self._indexes(sample)
        for index in np.unique(indexes):
            self._colours[index] = np.median(sample[indexes == index], axis=0)
        self._limit = _TOLERATED_ERROR * self._error(sample) + 1
