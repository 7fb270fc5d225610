"""Between `PIL.Image` and pixel arrays."""

import numpy as np
import pyvips
from PIL import Image, ImageOps

from sr_keras.errors import InputError
from sr_keras.images import cmyk


def from_pillow(image: Image.Image) -> np.ndarray:
    """Upright grey or RGB pixels `(h, w, c)`, with alpha if the image has any transparency."""
    if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":  # An MPO's other frames are previews.
        raise InputError("the image has several frames or pages; pass `image.copy()` for the current one")
    if image.mode in ("F", "I"):
        raise InputError(f"mode {image.mode!r} has no fixed range; convert it to 'L' or 'I;16'")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return np.asarray(image).astype(np.uint16)[..., None]
    if image.mode == "CMYK":
        inks = pyvips.Image.new_from_array(np.asarray(image), interpretation="cmyk")
        if profile := image.info.get("icc_profile"):
            inks.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
        return cmyk.to_srgb(inks).numpy().reshape(image.height, image.width, 3)
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return np.atleast_3d(np.asarray(image.convert(mode + "A" * image.has_transparency_data)))


def to_pillow(pixels: np.ndarray, like: Image.Image | None = None) -> Image.Image:
    """An image of `pixels`, with the colour profile, EXIF and scaled DPI of the smaller image `like`."""
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    if like is not None:
        info = ImageOps.exif_transpose(like).info
        kept = ("exif", "xmp") if like.mode == "CMYK" else ("exif", "xmp", "icc_profile")
        image.info = {name: info[name] for name in kept if name in info}
        if "dpi" in info:
            image.info["dpi"] = tuple(value * max(image.size) / max(like.size) for value in info["dpi"])
    return image
