"""Between `PIL.Image` and pixel arrays."""

import numpy as np
import pyvips
from PIL import ExifTags, Image, ImageOps

from sr_keras.errors import InputError
from sr_keras.images import cmyk, vips, xmp
from sr_keras.images.formats import DEFAULT_ENCODING, Encoding


def from_pillow(image: Image.Image) -> np.ndarray:
    """Upright grey or RGB pixels `(h, w, c)`, with alpha if the image has any transparency."""
    if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":  # An MPO's other frames are previews.
        raise InputError("the image has several frames or pages; pass `image.copy()` for the current one")
    if image.mode in ("F", "I"):
        raise InputError(f"mode {image.mode!r} has no fixed range; convert it to 'L' or 'I;16'")
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return np.asarray(image).astype(np.uint16)[..., None]
    if image.mode == "CMYK":
        with vips.in_use():
            inks = vips.wrap(np.asarray(image)).copy(interpretation="cmyk")
            if profile := image.info.get("icc_profile"):
                inks.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
            return cmyk.to_srgb(inks).numpy().reshape(image.height, image.width, 3)
    mode = ("L" if image.mode in ("1", "L", "LA", "La") else "RGB") + "A" * image.has_transparency_data
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def to_pillow(
    pixels: np.ndarray, like: Image.Image | None = None, encoding: Encoding = DEFAULT_ENCODING
) -> Image.Image:
    """An image of `pixels`, with the colour profile, EXIF and scaled DPI of the smaller image `like`."""
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    if like is None:
        return image
    upright, scale = ImageOps.exif_transpose(like), max(image.size) / max(like.size)
    same_colours = like.mode != "CMYK" and Image.getmodebase(image.mode) == Image.getmodebase(like.mode)
    if "icc_profile" in upright.info and (same_colours or like.mode in ("P", "PA")):
        image.info["icc_profile"] = upright.info["icc_profile"]
    if "exif" in upright.info and not encoding.strip:
        image.info["exif"] = upright.getexif().tobytes()  # This leaves out the thumbnail.
    if not encoding.strip and (packet := upright.info.get("xmp")):
        packet = packet.encode() if isinstance(packet, str) else packet
        image.info["xmp"] = xmp.resized(packet, *image.size, scale, scale)
    if encoding.dpi:
        image.info["dpi"] = (encoding.dpi, encoding.dpi)
    elif "dpi" in upright.info:
        image.info["dpi"] = tuple(value * scale for value in upright.info["dpi"])
    return image
