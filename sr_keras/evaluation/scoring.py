"""Scores one way of enlarging on one set, at the set's own depth."""

import statistics
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from sr_keras import resize
from sr_keras.data.pairs import Pair, as_rgb
from sr_keras.data.sets import ImageSet, SetName, open_set
from sr_keras.errors import InputError
from sr_keras.evaluation.degrading import Degradation
from sr_keras.evaluation.measures import Metrics

# Takes the result being filled in, an image's scores, and its low-resolution, enlarged and true pixels.
# Those are RGB in 0-255: uint8, or for 16-bit images float32 with the set's peak at 255.
Watcher = Callable[[dict[str, Any], dict[str, Any], np.ndarray, np.ndarray, np.ndarray], object]

_SENSOR_BITS = (8, 10, 12, 14, 16)


def open_test_set(name: SetName, scale: int, degradation: Degradation) -> ImageSet:
    return open_set(name, scale, "test", made_by=degradation.replaces_inputs)


def score(
    enlarge: Callable[[np.ndarray], np.ndarray],
    found: ImageSet,
    degradation: Degradation,
    *,
    model: str,
    data: str,
    scale: int,
    settings: str,
    metrics: Metrics | None = None,
    watch: Watcher | None = None,
) -> dict[str, Any]:
    """One of `evaluate`'s results.

    Args:
        enlarge: Takes uint8 or uint16 `(h, w, 1 or 3)`, and gives the same kind `scale` times larger.
        model, data: The names for the result.
        settings: How the model runs, for the end of the protocol.
        metrics: By default PSNR and SSIM.
    """
    metrics = metrics or Metrics()
    survey = _Survey(found)
    result: dict[str, Any] = {"model": model, "data": data, "scale": scale}
    images: list[dict[str, Any]] = []
    depths, inputs = set(), set()
    for example in found.examples:
        pair = example.read()
        if not survey.is_grey:
            pair = pair.in_colour()
        truth = resize.crop_to_multiple(pair.high_res, scale)
        if min(truth.shape[:2]) < metrics.smallest_side(scale):
            raise InputError(f"{example.name} is too small to score at x{scale}.")
        low_res = degradation(pair, scale)
        enlarged = enlarge(np.ascontiguousarray(low_res))

        low_res, enlarged, truth = map(survey.in_0_to_255, (low_res, enlarged, truth))
        images.append({"name": example.name, **metrics(enlarged, truth, scale)})
        depths.add(survey.describe_depth(pair))
        inputs.add(degradation.describe(pair))
        if watch:
            watch(result, images[-1], low_res, enlarged, truth)

    protocol = [metrics.describe(" and ".join(sorted(depths)), scale), f"input: {' and '.join(sorted(inputs))}"]
    if found.layout:
        protocol.append(f"layout: {found.layout}")
    means = {key: statistics.fmean(image[key] for image in images) for key in metrics.names}
    return result | {"protocol": "; ".join([*protocol, settings])} | means | {"images": images}


class _Survey:
    """Facts about a whole set. Only grey and 16-bit sets are read through an extra time for them."""

    def __init__(self, found: ImageSet) -> None:
        self._examples = found.examples

    @cached_property
    def is_grey(self) -> bool:
        return all(example.read().is_grey for example in self._examples)

    @cached_property
    def deep_peak(self) -> int:
        """White for the 16-bit files. Many hold 12-bit data, which a peak of 65535 would flatter by 24 dB."""
        pairs = (example.read() for example in self._examples)
        brightest = max(int(pair.high_res.max()) for pair in pairs if pair.is_deep)
        return next(2**bits - 1 for bits in _SENSOR_BITS if brightest < 2**bits)

    def in_0_to_255(self, pixels: np.ndarray) -> np.ndarray:
        return as_rgb(pixels if pixels.dtype == np.uint8 else pixels * np.float32(255 / self.deep_peak))

    def describe_depth(self, pair: Pair) -> str:
        colour = "grey" if pair.is_grey else "RGB"
        return f"16-bit {colour} with a peak of {self.deep_peak}" if pair.is_deep else f"8-bit {colour}"
