"""A model with `upscale`'s options, resolved once."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from sr_keras import presets
from sr_keras.architectures import PRECISIONS
from sr_keras.errors import UsageError, check_choice, check_range
from sr_keras.runtimes import choosing, resolving
from sr_keras.runtimes.runtime import Runtime
from sr_keras.sources import sha256
from sr_keras.tiling import memory
from sr_keras.tiling.allowance import Allowance
from sr_keras.tiling.plan import Progress
from sr_keras.upscaling.arrays import enlarge_array
from sr_keras.upscaling.pixels import PixelEnlarger


class Upscaler:
    """A model, ready to enlarge many images. It can be called from several threads, and pickled.

    The model is read once, here. Training it on or replacing its file changes nothing afterwards. Only a model
    that runs through its own `call` is used live, since it cannot be copied safely.

    Args:
        model: A preset's or a family's name, any Keras model, or the path of a `.keras` file, run folder,
            SavedModel or `.tflite` file. By default, the photo preset for `scale`.
        scale: By default the model's, or 4 where there is a choice.
        precision: "auto" is the fastest half precision that the hardware has for 8-bit images, and float32
            for others. Also "float32", "bfloat16", "float16" and "int8".
        pooling: "local" gives MAMNet the variance in a sliding window instead of the whole image's.
        self_ensemble: Averages over eight flips and turns: slightly better, and eight times slower.
        max_memory: Bytes or a size such as "4G"; by default half of what is free. It changes only the speed.
        approximate_tiles: Beyond `max_memory`, lets a model that cannot be tiled exactly use overlapping tiles.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        scale: int | None = None,
        precision: str = "auto",
        pooling: str | None = None,
        self_ensemble: bool = False,
        max_memory: int | str | None = None,
        approximate_tiles: bool = False,
    ) -> None:
        check_choice("precision", precision, ("auto", *PRECISIONS, "int8"))
        check_choice("pooling", pooling or "global", ("global", "local"))
        if scale is not None:
            check_range("scale", scale, 1, 16)
        self.precision, self.pooling, self.self_ensemble = precision, pooling, self_ensemble
        self.max_memory = None if max_memory is None else memory.parse_size(max_memory)
        self.approximate_tiles = approximate_tiles
        with choosing.preparing:
            self._model = resolving.resolve(model, scale, pooling)

    def __call__(
        self,
        image: Any,
        *,
        max_value: float | None = None,
        output: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> Any:
        """Enlarges an array, a PIL image, a file or a folder, as `upscale` does."""
        if isinstance(image, str | os.PathLike):
            from sr_keras.upscaling.batch import upscale_path

            return upscale_path(Path(image), self, output, overwrite=overwrite)
        if output is not None:
            raise UsageError("`output` is for files and folders; an array or a PIL image is returned, not written.")
        if hasattr(image, "getbands"):
            from sr_keras.images.pillow import from_pillow, to_pillow

            return to_pillow(enlarge_array(from_pillow(image), self.enlarge, None), like=image)
        return enlarge_array(np.asarray(image), self.enlarge, max_value)

    @property
    def name(self) -> str:
        """The model's name or path."""
        return self._model.name

    @property
    def scale(self) -> int:
        return self._model.scale or self.runtime().scale

    @property
    def label(self) -> str:
        """Names the model and each option that changes the result, for the names of outputs."""
        words = [self._model.label]
        if self._model.label not in presets.catalogue():
            words.append(f"x{self.scale}")
        if self.precision != "auto":
            words.append(self.precision)
        if self.pooling == "local":
            words.append("local")
        if self.self_ensemble:
            words.append("ensemble")
        if self.approximate_tiles:
            words.append("approximate")
        return "-".join(words)

    @property
    def fingerprint(self) -> str:
        """A hash of the model's content, and of each option that changes the result."""
        return sha256(repr((self._model.fingerprint, self.precision, self.self_ensemble, self.approximate_tiles)))

    def prepare(self) -> None:
        """Loads and converts the model now, so that the first image does not wait for that."""
        self.runtime()

    def runtime(self, dtype: np.typing.DTypeLike = np.uint8) -> Runtime:
        """What runs the model on pixels of `dtype`."""
        # Half precision is good to a fraction of an 8-bit level, which is not enough for deeper pixels.
        is_deep = np.dtype(dtype) != np.uint8
        return choosing.runtime_for(self._model, "float32" if self.precision == "auto" and is_deep else self.precision)

    def enlarge(self, pixels: np.ndarray, progress: Progress = lambda share: None) -> np.ndarray:
        """`(h, w, 1 to 4)` to the same kind: uint8, uint16, or float32 in 0-255."""
        runtime = self.runtime(pixels.dtype)  # First, since loading it takes memory.
        allowance = Allowance(memory.budget(self.max_memory))
        return PixelEnlarger(runtime, allowance, self.self_ensemble, self.approximate_tiles)(pixels, progress)
