"""PSNR on a fixed batch of crops, which is quick and compiles once."""

import logging
from collections.abc import Sequence

import keras
import numpy as np

from sr_keras import fidelity, resize
from sr_keras.compiling import compile_function
from sr_keras.data.pipeline import PatchSource, high_res_side
from sr_keras.data.pool import load_pool
from sr_keras.data.sets import Pair
from sr_keras.models import Network
from sr_keras.training.settings import Settings

logger = logging.getLogger("sr_keras")


def load_pools(settings: Settings) -> tuple[list[Pair], list[Pair]]:
    """Training and validation images. Without a validation set, one image in 50 is held out, up to 16."""
    side = high_res_side(settings.scales, settings.patch_size or 0)
    paired = settings.scales[0] if len(settings.scales) == 1 and settings.degradation == "bicubic" else None
    pool = load_pool(settings.data, side, paired)
    if val := settings.val or ("div2k" if "div2k" in settings.data else None):
        return pool, load_pool([val], side, paired, split="validation")
    if len(pool) < 10:
        logger.warning("There are too few images to hold any out, so validation uses the training images.")
        return pool, pool
    held = range(0, len(pool), max(50, -(-len(pool) // 16)))
    return [pair for i, pair in enumerate(pool) if i not in held], [pool[i] for i in held]


class Validation:
    """Scores `model`'s current weights on the same degraded crops every time."""

    def __init__(self, model: Network, pool: Sequence[Pair], settings: Settings) -> None:
        count = 4 * (settings.batch_size or 0)  # A forward pass of these needs less memory than a training step.
        source = PatchSource(pool, settings.scales, settings.patch_size or 0, count, degradation=settings.degradation)
        self._low, high = map(keras.ops.convert_to_numpy, next(iter(source.stream())))
        self._high, self._scale = resize.to_pixels(high), model.scale
        self._predict = compile_function(lambda low_res: model(low_res), model.variables, model.inputs)

    def __call__(self) -> tuple[float, np.ndarray]:
        """PSNR of Y over all crops, and a picture with rows of bicubic, the model's output and the truth."""
        outputs = resize.to_pixels(np.nan_to_num(np.asarray(self._predict(self._low))))
        score = fidelity.psnr(*(fidelity.luma(np.concatenate(batch)) for batch in (outputs, self._high)))
        bicubic = [resize.to_pixels(resize.enlarge(low_res, self._scale)) for low_res in self._low[:4]]
        return score, np.vstack([np.hstack(list(row[:4])) for row in (bicubic, outputs, self._high)])
