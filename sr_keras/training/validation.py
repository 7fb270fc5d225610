"""PSNR on a fixed batch of crops, which is quick and compiles once."""

import keras
import numpy as np

from sr_keras import fidelity, resize
from sr_keras.compiling import compile_function
from sr_keras.data.pipeline import PatchSource
from sr_keras.data.pool import Pool
from sr_keras.models import Network
from sr_keras.training.settings import Settings


class Validation:
    """Scores `model`'s current weights on the same degraded crops every time."""

    def __init__(self, model: Network, pool: Pool, settings: Settings) -> None:
        count = 4 * (settings.batch_size or 0)  # A forward pass of these needs less memory than a training step.
        source = PatchSource(
            pool.pairs, settings.scales, settings.patch_size or 0, count, degradation=settings.degradation
        )
        self._low, high = map(keras.ops.convert_to_numpy, next(iter(source.stream())))
        self._high, self._scale = resize.to_pixels(high), model.scale
        self._predict = compile_function(lambda low_res: model(low_res), model.variables, model.inputs)

    def __call__(self) -> tuple[float, np.ndarray]:
        """PSNR of Y over all crops, and a picture with rows of bicubic, the model's output and the truth."""
        outputs = resize.to_pixels(np.nan_to_num(np.asarray(self._predict(self._low))))
        score = fidelity.psnr(*(fidelity.luma(np.concatenate(batch)) for batch in (outputs, self._high)))
        bicubic = [resize.to_pixels(resize.enlarge(low_res, self._scale)) for low_res in self._low[:4]]
        return score, np.vstack([np.hstack(list(row[:4])) for row in (bicubic, outputs, self._high)])
