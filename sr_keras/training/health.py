"""Tells a diverging run from a noisy one."""

import math
from collections.abc import Callable

PATIENCE = 50
_SETTLING_STEPS = 100
_SMOOTHING = 0.95
_NEVER_BAD_BELOW, _ALWAYS_BAD_ABOVE = 25, 255  # In levels.


class Health:
    """Follows the error in levels of 0-255. A spike may pass; `PATIENCE` bad steps in a row do not.

    A loss that is not `bounded` may be of any size, so only its growth counts.
    """

    def __init__(self, error_in_levels: Callable[[float], float] = float, *, bounded: bool = True) -> None:
        self._error_in_levels = error_in_levels
        self._ceiling = _ALWAYS_BAD_ABOVE if bounded else math.inf
        self._smooth, self._best = math.nan, math.inf
        self._steps = self._bad_steps = 0

    @property
    def good(self) -> bool:
        return not self._bad_steps

    def diverged(self, loss: float, steps: int) -> bool:
        """Takes the mean loss of the latest `steps` steps."""
        if not math.isfinite(loss):
            return True
        error = self._error_in_levels(loss)
        is_first = self._steps == 0
        self._steps += steps
        self._smooth = error if is_first else error + (self._smooth - error) * _SMOOTHING**steps
        if self._steps >= _SETTLING_STEPS or (is_first and self._ceiling == math.inf):
            self._best = min(self._best, self._smooth)
        is_bad = error > min(self._ceiling, max(10 * self._best, _NEVER_BAD_BELOW))
        self._bad_steps = self._bad_steps + steps if is_bad else 0
        return self._bad_steps >= max(PATIENCE, 2 * steps)
