"""From a file, through libvips, to a `Picture` of upright grey or RGB pixels."""

import io
from typing import Any, BinaryIO

import numpy as np
import pyvips

from sr_keras.errors import InputError
from sr_keras.images import cmyk, ifd, tiff, vips
from sr_keras.images.picture import Metadata, Picture


def load(file: BinaryIO, kind: str, **options: Any) -> pyvips.Image:
    """The image, of which only the header is read so far."""
    if kind == "TIFF":
        options["unlimited"] = True  # libvips's own limit would refuse a sound TIFF that is one large strip.
    loader = getattr(pyvips.Image, f"{vips.codec(kind)}load_source")
    return loader(vips.source(file), fail_on="error", access="sequential", **options)


def orientation_of(image: pyvips.Image) -> int:
    return image.get("orientation") if image.get_typeof("orientation") else 1


def decode(image: pyvips.Image, metadata: Metadata, frame: pyvips.Image | None = None) -> Picture:
    """Decodes straight into the array that is returned, and completes `metadata` with what libvips read.

    If `image` is a whole animation, `frame` gives the pixels.
    """
    if image.format in ("float", "double") and image.interpretation != "lab":
        image = image.cast("float")
    elif image.format not in ("uchar", "ushort") and image.interpretation not in ("lab", "labs"):
        raise InputError("it has signed or 32-bit samples; save it with 8 or 16 bits per channel, or as floats")
    orientation = orientation_of(image)
    resolution = (image.yres, image.xres) if orientation > 4 else (image.xres, image.yres)
    if image.get_typeof("resolution-unit"):
        metadata.resolution_unit = image.get("resolution-unit")
    keep_exif(metadata.exif or vips.field(image, "exif-data"), metadata)
    if orientation != 1 and metadata.geotiff:
        metadata.geotiff = {}
        metadata.left_out.append("GeoTIFF tags (the image was turned upright)")

    image = _to_grey_or_rgb(_to_full_range(image))
    metadata.icc_profile = vips.field(image, "icc-profile-data")
    image = image if frame is None else frame
    samples = _upright(image.numpy().reshape(image.height, image.width, image.bands), orientation)
    pixels, extra_channels = tiff.split_channels(samples, metadata.extra_samples)
    if pixels.shape[2] > 4:
        raise InputError(f"its {pixels.shape[2]} channels are not supported; save it as grey, RGB or CMYK")
    return Picture(pixels, resolution, metadata, extra_channels)


def keep_exif(block: bytes, metadata: Metadata) -> None:
    metadata.exif = block.removeprefix(b"Exif\0\0")
    try:
        if block:
            next(ifd.Reader(io.BytesIO(metadata.exif)).directories())
    except ValueError:
        metadata.exif = b""
        metadata.left_out.append("damaged EXIF")


def _to_full_range(image: pyvips.Image) -> pyvips.Image:
    """libvips pads AVIF's 10 or 12 bits with zeros, which leaves white and opaque short of 65535."""
    if image.format != "ushort" or not image.get_typeof("heif-compression"):
        return image
    return image | image >> image.get("bits-per-sample")


def _to_grey_or_rgb(image: pyvips.Image) -> pyvips.Image:
    if image.interpretation == "cmyk":
        return cmyk.to_srgb(image)
    if image.interpretation in ("lab", "labs", "labq"):
        return image.colourspace("rgb16" if image.interpretation == "labs" else "srgb")
    return image


def _upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an EXIF orientation, from 1 to 8."""
    if orientation > 4:
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    if orientation in (3, 4, 7, 8):
        samples = samples[::-1]
    return np.ascontiguousarray(samples)
