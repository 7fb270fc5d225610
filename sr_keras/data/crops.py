"""Which crops come at which step: a pure function of the seed and the step, in NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sr_keras.data import photo
from sr_keras.data.pairs import Pair
from sr_keras.resize import oriented

MARGINS = {"bicubic": 2, "photo": photo.MARGIN}  # Low-resolution pixels of context that shrinking reads.
Batch = dict[str, np.ndarray]


@dataclass
class Sampler:
    """Draws batches of `size` x `size` low-resolution patches' worth of ground truth.

    `uniform` is the papers' sampling: every image is equally likely, crops lie on the low-resolution
    grid, and colours are left alone. Otherwise an image is drawn in proportion to its area to the power
    0.75, cropped anywhere, and has its channels shuffled half the time.
    """

    pool: Sequence[Pair]
    scale: int
    size: int
    batch_size: int
    degradation: str = "bicubic"
    uniform: bool = False
    seed: int = 0

    @cached_property
    def _cumulative(self) -> np.ndarray:
        weights = np.cumsum([1 if self.uniform else (3 * pair.pixels) ** 0.75 for pair in self.pool])
        return weights / weights[-1]

    @cached_property
    def _paired(self) -> bool:
        return any(pair.low_res is not None for pair in self.pool)

    def batch(self, step: int, share: slice = slice(None)) -> Batch:
        """The input of `degradations.degrade` for `share` of the step's patches."""
        rng = np.random.default_rng([self.seed, self.scale, step])
        draws = rng.random((self.batch_size, 5))[share]
        orders = rng.permuted(np.tile(np.arange(3), (self.batch_size, 1)), axis=1)[share]
        scale, size, margin = self.scale, self.size, MARGINS[self.degradation] * self.scale
        side = size * scale + 2 * margin
        batch: Batch = {"crops": np.empty((len(draws), side, side, 3), np.uint8)}
        if self._paired:
            batch |= {
                "low": np.zeros((len(draws), size, size, 3), np.uint8),
                "paired": np.zeros(len(draws), bool),
            }
        for i, (which, down, across, turn, shuffle) in enumerate(draws.tolist()):
            low, high, *_ = self.pool[int(self._cumulative.searchsorted(which))].in_colour()
            grid = scale if self.uniform or low is not None else 1
            top = int(down * ((high.shape[0] - size * scale) // grid + 1)) * grid
            left = int(across * ((high.shape[1] - size * scale) // grid + 1)) * grid
            order = orders[i] if shuffle < 0.5 and not self.uniform else np.arange(3)
            _copy(_window(high, top - margin, left - margin, side), int(turn * 8), order, batch["crops"][i])
            if low is not None:
                _copy(_window(low, top // scale, left // scale, size), int(turn * 8), order, batch["low"][i])
                batch["paired"][i] = True
        if self.degradation == "photo":
            batch |= photo.draw(rng, batch["crops"], scale, size, self.batch_size, share)
        return batch


def _window(image: np.ndarray, top: int, left: int, side: int) -> np.ndarray:
    """A square of `image`, mirrored past its edges as MATLAB's resizing does."""
    window = image[max(top, 0) : top + side, max(left, 0) : left + side]
    if window.shape[:2] == (side, side):
        return window
    before = max(-top, 0), max(-left, 0)
    padding = [(lead, side - lead - length) for lead, length in zip(before, window.shape, strict=False)]
    return np.pad(window, [*padding, (0, 0)], "symmetric")


def _copy(window: np.ndarray, turn: int, order: np.ndarray, out: np.ndarray) -> None:
    """Copying by channel is several times faster than by pixel."""
    window = oriented(window, turn)
    for channel in range(3):
        out[..., channel] = window[..., order[channel]]
