"""Decodes an image file into upright grey or RGB pixels, or says why it cannot."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyvips

from sr_keras.errors import InputError
from sr_keras.images import cmyk, segments
from sr_keras.images.finding import RAW_SUFFIXES

MAX_PIXELS = 500_000_000  # Pixel-shift cameras reach 400 million.

_SIGNATURES = {
    rb"\x89PNG": "PNG",
    rb"\xff\xd8\xff": "JPEG",
    rb"RIFF....WEBP": "WebP",
    rb"II[*+]\0|MM\0[*+]": "TIFF",
    rb"BM": "BMP",
    rb"....ftypavi[fs]": "AVIF",
    rb"....ftyp(he[iv]|m[is]f1)": "HEIC",
    rb"GIF8": "GIF",
}
_VIPS_LOADERS = {"PNG": "pngload", "JPEG": "jpegload", "WebP": "webpload", "TIFF": "tiffload"}
_METADATA = re.compile(r"icc-profile-data|(exif|xmp|iptc)-.*|png-comment-.*|image-description|resolution-unit")

pyvips.cache_set_max(0)  # No operation is ever repeated, and the cache would hold on to every image.


@dataclass
class Picture:
    """uint8 or uint16 pixels `(h, w, c)`: grey or RGB, with alpha last if c is 2 or 4."""

    pixels: np.ndarray
    pixels_per_mm: tuple[float, float] = (72 / 25.4, 72 / 25.4)
    metadata: dict[str, tuple[int, Any]] = field(default_factory=dict)  # libvips's name: its type and value.
    segments: dict[str, bytes] = field(default_factory=dict)  # By format; see `images.segments`.

    def enlarged_to(self, pixels: np.ndarray) -> "Picture":
        """The same picture at the same physical size, with more pixels."""
        scale = len(pixels) / len(self.pixels)
        across, down = self.pixels_per_mm
        return replace(self, pixels=pixels, pixels_per_mm=(across * scale, down * scale))


def read(path: Path) -> Picture:
    """Reads PNG, JPEG, WebP, TIFF or BMP, whatever the file's name says. Raises `InputError` with the cause."""
    try:
        if path.suffix.lower() in RAW_SUFFIXES:
            raise InputError("camera raw files are not supported; develop it to TIFF first")
        if path.exists() and not path.is_file():
            raise InputError("not a regular file")
        with path.open("rb", buffering=0) as file:
            return _decode(file)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is over the limit of {MAX_PIXELS:,} pixels")


def _decode(file: BinaryIO) -> Picture:
    head = file.read(16)
    kind = next((name for pattern, name in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)
    if kind is None:
        raise InputError("not a PNG, JPEG, WebP, TIFF or BMP image" if head else "the file is empty")
    if kind == "BMP":
        return _decode_bmp(file)
    if kind not in _VIPS_LOADERS:
        raise InputError(f"{kind} is not supported; convert it to PNG or JPEG first")
    extra = {kind: segments.collect(file, kind)} if kind in ("PNG", "JPEG") else {}
    file.seek(0)
    try:
        source = pyvips.Source.new_from_descriptor(file.fileno())
        image = getattr(pyvips.Image, f"{_VIPS_LOADERS[kind]}_source")(source, fail_on="error", access="sequential")
        return replace(_from_vips(image), segments=extra)
    except pyvips.Error as error:
        detail = (error.detail.strip() or error.message).splitlines()[0].strip()
        raise InputError(f"the {kind} data is truncated or damaged ({detail})") from None


def _from_vips(image: pyvips.Image) -> Picture:
    check_size(image.width, image.height)
    if image.get_n_pages() > 1:
        raise InputError(f"it has {image.get_n_pages()} frames or pages; save them as separate images")
    if image.format not in ("uchar", "ushort") and image.interpretation not in ("lab", "labs"):
        kind = "floating-point" if image.format in ("float", "double") else "signed or 32-bit"
        raise InputError(f"it has {kind} samples; save it with 8 or 16 bits per channel")
    image = _to_grey_or_rgb(image.copy_memory()).autorot()
    if image.bands > 4:
        raise InputError(f"it has {image.bands} channels, and only grey, RGB and CMYK with one alpha are supported")
    names = [name for name in image.get_fields() if _METADATA.fullmatch(name)]
    metadata = {name: (image.get_typeof(name), image.get(name)) for name in names}
    pixels = image.numpy().reshape(image.height, image.width, image.bands)
    return Picture(pixels, (image.xres, image.yres), metadata)


def _to_grey_or_rgb(image: pyvips.Image) -> pyvips.Image:
    if image.interpretation == "cmyk":
        return cmyk.to_srgb(image)
    if image.interpretation in ("lab", "labs", "labq"):
        return image.colourspace("rgb16" if image.interpretation == "labs" else "srgb")
    return image


def _decode_bmp(file: BinaryIO) -> Picture:
    from PIL import BmpImagePlugin

    from sr_keras.images.pillow import from_pillow

    file.seek(0)
    try:
        image = BmpImagePlugin.BmpImageFile(file)
        check_size(*image.size)
        dpi = [value or 72 for value in image.info.get("dpi", (72, 72))]
        return Picture(from_pillow(image), (dpi[0] / 25.4, dpi[1] / 25.4))
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"the BMP data is truncated or damaged ({error})") from None
