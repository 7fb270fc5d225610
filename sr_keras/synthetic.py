"""Generated pictures for calibrating and checking a model where no data is at hand."""

import numpy as np

from sr_keras.resize import shrink


def dead_leaves(height: int, width: int, seed: int = 0) -> np.ndarray:
    """Overlapping discs of all sizes and colours: a photo's statistics, with stronger edges than most."""
    rng = np.random.default_rng(seed)
    canvas = np.full((2 * height, 2 * width, 3), 128, np.uint8)
    for radius in np.sort(np.minimum(3 / rng.random(height * width // 24 + 8) ** 0.6, 80))[::-1]:
        y, x = rng.random(2) * canvas.shape[:2]
        rows, columns = (slice(max(int(c - radius), 0), int(c + radius) + 1) for c in (y, x))
        patch = canvas[rows, columns]
        down, across = np.indices(patch.shape[:2])
        colour = rng.uniform(-20, 275) + rng.normal(0, 50, 3)
        patch[np.hypot(down + rows.start - y, across + columns.start - x) < radius] = colour.clip(0, 255)
    return shrink(canvas, 2)


def checkerboard(height: int, width: int, cell: int = 1) -> np.ndarray:
    """Black and white, which drives a network's variances as high as anything does."""
    squares = (np.indices((height, width)) // cell).sum(axis=0) % 2 * 255
    return squares.astype(np.uint8)[..., None].repeat(3, axis=2)
