"""Makes a test image's low-resolution input: MATLAB's bicubic, or something more like a real photo."""

import io
import re
from collections.abc import Sequence

import numpy as np

from sr_keras import resize
from sr_keras.data.pairs import Pair
from sr_keras.errors import UsageError
from sr_keras.levels import Levels

KERNELS = {
    "bicubic": resize.cubic,
    "area": resize.box,
    "bilinear": resize.triangle,
    "lanczos": resize.lanczos,
}
_LIMITS = {"blur": 50, "noise": 255}


class Degradation:
    """Applies "blur:DEVIATION", shrinks with one of `KERNELS`, adds "noise:DEVIATION", then "jpeg:QUALITY"."""

    def __init__(self, words: Sequence[str] = ()) -> None:
        self._kernel, self._quality = "bicubic", 0
        deviations = dict.fromkeys(_LIMITS, 0.0)
        for word in [words] if isinstance(words, str) else words:
            if word in KERNELS:
                self._kernel = word
            elif match := re.fullmatch(r"(blur|noise):(\d*\.?\d+)", word):
                kind, deviation = match[1], float(match[2])
                if deviation > _LIMITS[kind]:
                    raise UsageError(f"The deviation of {kind} can be at most {_LIMITS[kind]}, got {word!r}.")
                deviations[kind] = deviation
            elif match := re.fullmatch(r"jpeg:([1-9]\d?|100)", word):
                self._quality = int(match[1])
            else:
                raise UsageError(
                    f"`degrade` takes blur:DEVIATION, {', '.join(KERNELS)}, noise:DEVIATION and jpeg:QUALITY, "
                    f"got {word!r}."
                )
        self._blur, self._noise = deviations["blur"], deviations["noise"]

    @property
    def replaces_inputs(self) -> str | None:
        """The option that works on the ground truth, so that a set's own inputs cannot serve, if there is one."""
        if self._blur:
            return f"--degrade blur:{self._blur:g}"
        return None if self._kernel == "bicubic" else f"--degrade {self._kernel}"

    def describe(self, pair: Pair) -> str:
        parts = [f"blur of {self._blur:g}"] if self._blur else []
        parts.append(
            pair.describe_input("MATLAB bicubic" if self._kernel == "bicubic" else f"{self._kernel} shrinking")
        )
        if self._noise:
            parts.append(f"noise of {self._noise:g}")
        if self._quality:
            parts.append(f"JPEG quality {self._quality}")
        return ", ".join(parts)

    def __call__(self, pair: Pair, scale: int) -> np.ndarray:
        """The input, with the pair's depth and channels."""
        if self._quality and pair.is_deep:
            raise UsageError(
                f"JPEG holds only 8 bits, so --degrade jpeg:{self._quality} cannot apply to 16-bit images."
            )
        low_res = self._shrink(pair.high_res, scale) if pair.low_res is None else pair.low_res
        if self._noise:
            deviation = self._noise * Levels.of(low_res).step
            noise = np.random.default_rng(0).normal(0, deviation, low_res.shape)
            low_res = resize.to_pixels(low_res + noise, low_res.dtype)
        return _through_jpeg(low_res, self._quality) if self._quality else low_res

    def _shrink(self, truth: np.ndarray, scale: int) -> np.ndarray:
        truth = resize.crop_to_multiple(truth, scale)
        if self._blur:
            truth = resize.blur(truth, self._blur)
        return resize.shrink(truth, scale, KERNELS[self._kernel], 3 if self._kernel == "lanczos" else 2)


def _through_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    from PIL import Image

    file = io.BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.save(file, "JPEG", quality=quality, subsampling="4:2:0")
    return np.array(Image.open(file)).reshape(pixels.shape)
