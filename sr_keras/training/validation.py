"""The model's output for a fixed set of crops, which is quick and compiles once."""

import keras
import numpy as np

from sr_keras import resize
from sr_keras.compiling import compile_function
from sr_keras.data.pipeline import PatchSource
from sr_keras.data.pool import Pool
from sr_keras.training.settings import Settings

_BATCHES = 4
_SHOWN = 4


class Validation:
    """Runs `model`'s current weights on the same degraded crops every time, on one of the run's `devices`."""

    def __init__(self, model: keras.Model, pool: Pool, settings: Settings, devices: int) -> None:
        count = _BATCHES * settings.batch_size
        source = PatchSource(pool.pairs, settings.scales, settings.patch_size, count, degradation=settings.degradation)
        self._inputs, self.truths = (np.array(keras.ops.convert_to_numpy(x)) for x in next(iter(source.stream())))
        self._parts = _BATCHES * devices  # Each is as large as one device's share of a training batch.
        self._is_deep = any(pair.is_deep for pair in pool.pairs)
        part = keras.KerasTensor((count // self._parts, *self._inputs.shape[1:]))
        self._predict = compile_function(lambda crops: keras.tree.flatten(model(crops))[0], model.variables, [part])

    def outputs(self) -> np.ndarray:
        """In 0-255. They are rounded to whole levels unless the data is finer than that."""
        parts = [np.asarray(self._predict(part)) for part in np.split(self._inputs, self._parts)]
        outputs = np.nan_to_num(np.concatenate(parts)).clip(0, 255)
        return outputs if self._is_deep else np.round(outputs)

    def picture(self, outputs: np.ndarray) -> np.ndarray:
        """A few crops, in rows of bicubic, the model's output and the truth."""
        scale = outputs.shape[1] // self._inputs.shape[1]
        bicubic = [resize.enlarge(crop, scale) for crop in self._inputs[:_SHOWN]]
        return resize.to_pixels(np.vstack([np.hstack(list(row[:_SHOWN])) for row in (bicubic, outputs, self.truths)]))
