"""PSNR and SSIM on the luma of RGB in 0-255, as super-resolution papers report them."""

import numpy as np

LUMA_WEIGHTS = np.array([65.481, 128.553, 24.966], np.float32) / 255
LUMA_OFFSET = 16
SSIM_WINDOW = 11
_BAND = 32  # Rows that SSIM takes at a time: its five filtered maps then stay in cache.


def luma(image: np.ndarray, shave: int = 0) -> np.ndarray:
    """Unrounded BT.601 Y (16 to 235) of RGB `(h, w, 3)`, less `shave` pixels on each side."""
    height, width = image.shape[:2]
    y = image.reshape(-1, 3).astype(np.float32) @ LUMA_WEIGHTS + LUMA_OFFSET
    return y.reshape(height, width)[shave : height - shave, shave : width - shave]


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    """In dB, for a peak of 255. Equal images give infinity."""
    error = np.square(a - b).mean(dtype=np.float64)
    return float(10 * np.log10(255**2 / error)) if error else float("inf")


def ssim(a: np.ndarray, b: np.ndarray) -> float:
    """Wang et al.'s SSIM of two `(h, w)` maps: an 11x11 Gaussian of deviation 1.5 over the valid region."""
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    height, width = (side - SSIM_WINDOW + 1 for side in a.shape)
    total = 0.0
    for top in range(0, height, _BAND):
        x, y = (image[top : top + _BAND + SSIM_WINDOW - 1] for image in (a, b))
        # In terms of the sum and the difference, four filtered maps are enough, and centring the
        # sum keeps its variance accurate in float32.
        both, gap = x + y - 255, x - y
        mean_both, mean_gap, power_both, power_gap = _blur(np.stack([both, gap, both * both, gap * gap]))
        spread_both, spread_gap = power_both - mean_both**2, power_gap - mean_gap**2
        level_both, level_gap = (mean_both + 255) ** 2 + 2 * c1, mean_gap**2
        spread_both += 2 * c2
        similarity = (level_both - level_gap) * (spread_both - spread_gap)
        similarity /= (level_both + level_gap) * (spread_both + spread_gap)
        total += similarity.sum(dtype=np.float64)
    return float(total / (height * width))


def _blur(maps: np.ndarray) -> np.ndarray:
    """The valid Gaussian filter of `(n, h, w)`, transposed to `(n, w', h')`."""
    taps = np.exp(-((np.arange(SSIM_WINDOW) - SSIM_WINDOW // 2) ** 2) / (2 * 1.5**2))
    taps = (taps / taps.sum()).astype(maps.dtype)
    windows = np.lib.stride_tricks.sliding_window_view
    columns = np.ascontiguousarray((windows(maps, SSIM_WINDOW, axis=1) @ taps).swapaxes(1, 2))
    return windows(columns, SSIM_WINDOW, axis=1) @ taps
