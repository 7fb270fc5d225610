"""Tells a diverging run from a noisy one."""

import math

from sr_keras.layers.luma import LEVELS_PER_UNIT

PATIENCE = 50


class Health:
    """Follows the error in levels of 0-255. A spike may pass; `PATIENCE` bad steps in a row do not."""

    def __init__(self, *, squared: bool) -> None:
        self._squared = squared
        self._smooth, self._best = math.nan, math.inf
        self._steps = self._bad_steps = 0

    @property
    def good(self) -> bool:
        return not self._bad_steps

    def diverged(self, loss: float, steps: int) -> bool:
        """Takes the mean loss of the latest `steps` steps."""
        if not math.isfinite(loss):
            return True
        error = math.sqrt(max(loss, 0)) * LEVELS_PER_UNIT if self._squared else loss
        self._steps += steps
        self._smooth = error if self._steps == steps else error + (self._smooth - error) * 0.95**steps
        if self._steps >= 100:
            self._best = min(self._best, self._smooth)
        bad = error > min(255, max(10 * self._best, 25))
        self._bad_steps = self._bad_steps + steps if bad else 0
        return self._bad_steps >= max(PATIENCE, 2 * steps)
