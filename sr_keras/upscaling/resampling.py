"""The steps around a model's passes: a background before them, wrapped edges, and Lanczos after them."""

import numpy as np
import pyvips

from sr_keras.bands import bands
from sr_keras.errors import UsageError
from sr_keras.hidden_colour import fill_hidden_colour
from sr_keras.images import mapped, vips
from sr_keras.resize import peak, to_pixels
from sr_keras.tiling.allowance import Allowance

Colour = tuple[int, int, int]
WRAP_MARGIN = 24  # Input pixels. The presets see further, but what lies there hardly counts.


def parse_colour(colour: str | Colour) -> Colour:
    """From a CSS name or code, or from red, green and blue in 0-255."""
    from PIL import ImageColor

    try:
        red, green, blue = ImageColor.getrgb(colour) if isinstance(colour, str) else colour  # type: ignore[misc]
        bytes([red, green, blue])
    except (ValueError, TypeError):
        raise UsageError(f"`background` must be an opaque colour such as white or #ff8800, got {colour!r}.") from None
    return int(red), int(green), int(blue)


def flatten(pixels: np.ndarray, background: Colour, allowance: Allowance) -> np.ndarray:
    """`pixels` laid over `background`, without alpha. Grey stays grey if the background is."""
    height, width, channels = pixels.shape
    if channels in (1, 3):
        return pixels
    white = np.float32(peak(pixels.dtype))
    behind = np.array(background[:1] if channels == 2 and len(set(background)) == 1 else background, np.float32)
    flat = allowance.empty((height, width, len(behind)), pixels.dtype)
    for rows in bands(height):
        opacity = pixels[rows, :, -1:] / white
        flat[rows] = to_pixels(pixels[rows, :, :-1] * opacity + behind * (white / 255) * (1 - opacity), pixels.dtype)
    return flat


def without_hidden_colour(pixels: np.ndarray, allowance: Allowance) -> np.ndarray:
    """For an image that only shrinks. A pass of the model does this itself."""
    if pixels.shape[2] in (1, 3):
        return pixels
    result = allowance.empty(pixels.shape, pixels.dtype)
    result[..., :-1] = fill_hidden_colour(pixels[..., :-1], pixels[..., -1:], allowance.empty)
    result[..., -1] = pixels[..., -1]
    return result


def wrapped(pixels: np.ndarray, allowance: Allowance) -> np.ndarray:
    """`pixels` within `WRAP_MARGIN` of its own repeats on every side."""
    rows, columns = (np.arange(-WRAP_MARGIN, side + WRAP_MARGIN) % side for side in pixels.shape[:2])
    framed = allowance.empty((len(rows), len(columns), pixels.shape[2]), pixels.dtype)
    for band in bands(len(rows)):
        framed[band] = pixels[rows[band]][:, columns]
    return framed


def unwrapped(large: np.ndarray, scale: int, allowance: Allowance) -> np.ndarray:
    """A `wrapped` image that was enlarged `scale` times, without its margin."""
    margin = WRAP_MARGIN * scale
    inside = large[margin:-margin, margin:-margin]
    result = allowance.empty(inside.shape, inside.dtype)
    for target, band in zip(mapped.bands(result), mapped.bands(inside), strict=True):
        target[:] = band
    return result


def lanczos(pixels: np.ndarray, size: tuple[int, int], allowance: Allowance, *, wrap: bool) -> np.ndarray:
    """`pixels` shrunk to `size`, each channel on its own."""
    height, width = size
    result = allowance.empty((height, width, pixels.shape[2]), pixels.dtype)
    with vips.in_use():
        image = original = vips.wrap(mapped.contiguous(pixels))
        if wrap:
            image = image.replicate(3, 3)  # Only what the middle one needs is computed.
        image = image.cast("float")  # libvips's fixed-point weights would darken 16-bit pixels.

        def shrunk(channels: pyvips.Image, kernel: str) -> pyvips.Image:
            return channels.resize(width / original.width, vscale=height / original.height, kernel=kernel, gap=0)

        if image.bands in (2, 4):
            # Lanczos's outer ripple would put a haze around a shape, and make its inside see-through.
            image = shrunk(image[:-1], "lanczos3").bandjoin(shrunk(image[-1], "cubic"))
        else:
            image = shrunk(image, "lanczos3")
        if wrap:
            image = image.crop(width, height, width, height)
        image = image.clamp(min=0, max=255) if pixels.dtype.kind == "f" else (image + 0.5).cast(original.format)
        image.write(vips.wrap(result))
    return result
