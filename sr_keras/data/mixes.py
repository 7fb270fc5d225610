"""The random choices of the `photo` degradation. `degradations.degrade` carries them out."""

from functools import cache, partial

import numpy as np

from sr_keras import resize

MARGIN = 4
CLEAN_SHARE = 0.3
GRAPHIC_SHARE = 0.04
_KERNELS = (resize.cubic, resize.lanczos, resize.box, resize.triangle, partial(resize.cubic, a=-0.75))
_KERNEL_ODDS = (0.4, 0.22, 0.2, 0.1, 0.08)
_NOISE_SLACK = 256


def draw(
    rng: np.random.Generator, crops: np.ndarray, scale: int, size: int, count: int, share: slice
) -> dict[str, np.ndarray]:
    """Draws for `count` patches and keeps `share` of them, so that workers agree. Restyles some `crops`."""
    dirty = rng.random(count) >= CLEAN_SHARE

    def sometimes(odds: float, values: np.ndarray) -> np.ndarray:
        return (values * (dirty & (rng.random(count) < odds)))[share]

    kernels = sometimes(1, rng.choice(len(_KERNELS), count, p=_KERNEL_ODDS))
    blur = sometimes(0.12, rng.uniform(0.15, 0.45, count)) * scale
    deviations = sometimes(0.25, 0.5 + 12 * rng.random(count) ** 2)
    quality = sometimes(0.75, np.round(rng.triangular(30, 80, 99, count)))
    subsampled, grey_noise = (rng.random((2, count)) < [[0.75], [0.3]])[:, share]
    stretch, corners = (
        rng.uniform(0.75, 1.25, (count, 2))[share],
        rng.integers(_NOISE_SLACK, size=(count, 2))[share],
    )
    offsets = rng.integers(16, size=(count, 2), dtype=np.int32)[share]
    styles, colours = rng.random(count)[share], rng.uniform(-60, 315, (count, 2, 3))[share].clip(0, 255)

    taps = _kernel_taps(scale)[kernels][:, None].repeat(2, axis=1)
    noise = np.zeros((len(crops), size, size, 3), np.float32)
    for i, (top, left) in enumerate(corners):
        if blur[i]:
            taps[i] = [_blurred(taps[i, 0], deviation) for deviation in blur[i] * stretch[i]]
        if deviations[i]:
            window = _noise_field(size)[top : top + size, left : left + size]
            noise[i] = window[..., : 1 if grey_noise[i] else 3] * np.float32(deviations[i])
        if styles[i] < GRAPHIC_SHARE:
            crops[i] = _two_tone(crops[i], colours[i].round(), flat=styles[i] < GRAPHIC_SHARE / 3)
    return {
        "taps": taps,
        "noise": noise,
        "quality": quality.astype(np.float32),  # 0 for no JPEG.
        "subsampled": subsampled,
        "offsets": offsets,
    }


@cache
def _kernel_taps(scale: int) -> np.ndarray:
    return np.array([resize.shrinking_taps(scale, kernel, MARGIN) for kernel in _KERNELS], np.float32)


@cache
def _noise_field(size: int) -> np.ndarray:
    """Windows of one field are far cheaper than fresh noise, and the same on every backend."""
    return np.random.default_rng(0).standard_normal((size + _NOISE_SLACK, size + _NOISE_SLACK, 3), np.float32)


def _blurred(taps: np.ndarray, deviation: float) -> np.ndarray:
    taps = np.convolve(taps, np.exp(-0.5 * (np.arange(-6, 7) / deviation) ** 2), "same")
    return taps / taps.sum()


def _two_tone(crop: np.ndarray, colours: np.ndarray, *, flat: bool) -> np.ndarray:
    """The crop's shapes in two flat colours, or just one: photos alone never show a model text or line art."""
    green = crop[..., 1]
    blend = np.zeros(256) if flat else np.clip((np.arange(256) - green.mean()) / 24 + 0.5, 0, 1)
    return resize.to_pixels(colours[0] + blend[:, None] * (colours[1] - colours[0])).take(green, axis=0)
