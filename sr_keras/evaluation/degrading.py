"""Makes a test image's low-resolution input: MATLAB's bicubic, or something more like a real photo."""

import io
import re
from collections.abc import Sequence

import numpy as np

from sr_keras import resize
from sr_keras.errors import UsageError

KERNELS = {
    "bicubic": resize.cubic,
    "area": resize.box,
    "bilinear": resize.triangle,
    "lanczos": resize.lanczos,
}


class Degradation:
    """Shrinks with a kernel from `KERNELS`, adds "noise:DEVIATION", then saves as "jpeg:QUALITY" in 4:2:0."""

    def __init__(self, words: Sequence[str] = ()) -> None:
        self._kernel, self._noise, self._quality = "bicubic", 0.0, 0
        for word in [words] if isinstance(words, str) else words:
            if word in KERNELS:
                self._kernel = word
            elif match := re.fullmatch(r"noise:(\d+(\.\d+)?)", word):
                self._noise = float(match[1])
            elif match := re.fullmatch(r"jpeg:([1-9]\d?|100)", word):
                self._quality = int(match[1])
            else:
                raise UsageError(
                    f"`degrade` takes {', '.join(KERNELS)}, noise:DEVIATION and jpeg:QUALITY, got {word!r}."
                )

    @property
    def is_bicubic(self) -> bool:
        """Whether a set's own low-resolution files can stand in for the shrinking."""
        return self._kernel == "bicubic"

    def describe(self, *, paired: bool) -> str:
        shrunk = (
            "the set's LR files" if paired else "MATLAB bicubic" if self.is_bicubic else f"{self._kernel} shrinking"
        )
        parts = [
            shrunk,
            self._noise and f"noise of {self._noise:g}",
            self._quality and f"JPEG quality {self._quality}",
        ]
        return ", ".join(filter(None, parts))  # type: ignore[arg-type]

    def __call__(self, low_res: np.ndarray | None, truth: np.ndarray, scale: int) -> np.ndarray:
        if low_res is None:
            low_res = resize.shrink(truth, scale, KERNELS[self._kernel], 3 if self._kernel == "lanczos" else 2)
        if self._noise:
            low_res = resize.to_pixels(low_res + np.random.default_rng(0).normal(0, self._noise, low_res.shape))
        if self._quality:
            from PIL import Image

            file = io.BytesIO()
            Image.fromarray(low_res).save(file, "JPEG", quality=self._quality, subsampling="4:2:0")
            low_res = np.array(Image.open(file))
        return low_res
