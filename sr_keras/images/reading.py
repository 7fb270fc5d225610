"""Decodes an image file into upright grey or RGB pixels, or says why it cannot."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyvips

from sr_keras.errors import InputError
from sr_keras.images import cmyk, ifd, jpeg, jpeg_damage, png, tiff, vips
from sr_keras.images.finding import RAW_SUFFIXES
from sr_keras.images.picture import Metadata, Picture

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
    rb"\xff\x0a|....JXL ": "JPEG XL",
    rb"\xff\x4f\xff\x51|....jP  ": "JPEG 2000",
}
_READABLE = ("PNG", "JPEG", "WebP", "TIFF", "BMP")
# How the decoders say that a file is sound, but uses something that they lack.
_UNSUPPORTED = re.compile(r"unsupported(?! marker)|not (supported|implemented|configured)", re.IGNORECASE)


def read(path: Path) -> Picture:
    """Reads PNG, JPEG, WebP, TIFF or BMP, whatever the file's name says. Raises `InputError` with the cause."""
    with _opened(path) as (file, kind):
        if kind == "BMP":
            from sr_keras.images import bmp

            header = bmp.open_header(file)
            check_size(*header.size)
            return bmp.decode(header, file)
        with vips.in_use():
            return _read_jpeg(file) if kind == "JPEG" else _read_with_vips(file, kind)


def decoded_size(path: Path) -> int:
    """The bytes that `read`'s pixels will take at most, from the header alone."""
    with _opened(path) as (file, kind):
        if kind == "BMP":
            from sr_keras.images import bmp

            header = bmp.open_header(file)
            return header.width * header.height * 4
        with vips.in_use():
            image = _load(file, kind)
            return image.width * image.height * image.bands * (1 if image.format == "uchar" else 2)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is over the limit of {MAX_PIXELS:,} pixels")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    """The file and its format. A failure to read it becomes an `InputError` that starts with its name."""
    try:
        if path.suffix.lower() in RAW_SUFFIXES:
            raise InputError("camera raw files are not supported; develop it to TIFF first")
        if path.exists() and not path.is_file():
            raise InputError("not a regular file")
        with path.open("rb", buffering=0) as file:
            kind = _identify(file.read(16))
            try:
                yield file, kind
            except InputError:
                raise
            except pyvips.Error as error:
                raise _explained(kind, error.detail.strip() or error.message) from None
            except ValueError as error:
                raise _explained(kind, str(error)) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _identify(head: bytes) -> str:
    kind = next((name for pattern, name in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)
    if kind is None:
        raise InputError("not a PNG, JPEG, WebP, TIFF or BMP image" if head else "the file is empty")
    if kind not in _READABLE:
        raise InputError(f"{kind} is not supported; convert it to PNG or JPEG first")
    return kind


def _explained(kind: str, detail: str) -> Exception:
    first_line = detail.partition("\n")[0].strip()
    if re.search("out of memory --|Insufficient memory", detail):  # In libvips's words, and in libjpeg's.
        return MemoryError(first_line)
    if _UNSUPPORTED.search(first_line):
        return InputError(f"this kind of {kind} is not supported ({first_line}); convert it to PNG first")
    return InputError(f"the {kind} data is truncated or damaged ({first_line})")


def _load(file: BinaryIO, kind: str) -> pyvips.Image:
    """The image, of which only the header is read so far."""
    file.seek(0)
    source = pyvips.Source.new_from_descriptor(file.fileno())
    # libvips's own limit on allocations would refuse a sound TIFF that is one large strip.
    options = {"unlimited": True} if kind == "TIFF" else {}
    load = getattr(pyvips.Image, f"{kind.lower()}load_source")
    return load(source, fail_on="error", access="sequential", **options)


def _read_jpeg(file: BinaryIO) -> Picture:
    file.seek(0)
    content = jpeg_damage.without_quirks(file.read())
    check_size(*jpeg_damage.frame_size(content))
    checked = jpeg_damage.check(content)
    source = pyvips.Source.new_from_memory(content)
    image = pyvips.Image.jpegload_source(source, fail_on="error" if checked else "warning", access="sequential")
    return _decode(image, jpeg.read_metadata(content))


def _read_with_vips(file: BinaryIO, kind: str) -> Picture:
    if kind != "WebP":
        metadata = png.read_metadata(file) if kind == "PNG" else tiff.read_metadata(file)
        return _decode(_load(file, kind), metadata)
    image = _load(file, kind)
    if image.get_n_pages() > 1:
        raise InputError(f"it has {image.get_n_pages()} frames or pages; save them as separate images")
    return _decode(image, Metadata(xmp=vips.field(image, "xmp-data")))


def _decode(image: pyvips.Image, metadata: Metadata) -> Picture:
    """Decodes straight into the array that is returned, and completes `metadata` with what libvips read."""
    check_size(image.width, image.height)
    if image.format not in ("uchar", "ushort") and image.interpretation not in ("lab", "labs"):
        kind = "floating-point" if image.format in ("float", "double") else "signed or 32-bit"
        raise InputError(f"it has {kind} samples; save it with 8 or 16 bits per channel")
    orientation = image.get("orientation") if image.get_typeof("orientation") else 1
    resolution = (image.yres, image.xres) if orientation > 4 else (image.xres, image.yres)
    if image.get_typeof("resolution-unit"):
        metadata.resolution_unit = image.get("resolution-unit")
    _keep_exif(metadata.exif or vips.field(image, "exif-data"), metadata)
    if orientation != 1 and metadata.geotiff:
        metadata.geotiff = {}
        metadata.left_out.append("GeoTIFF tags (the image was turned upright)")

    image = _to_grey_or_rgb(image)
    metadata.icc_profile = vips.field(image, "icc-profile-data")
    samples = _upright(image.numpy().reshape(image.height, image.width, image.bands), orientation)
    pixels, extra_channels = tiff.split_channels(samples, metadata.extra_samples)
    if pixels.shape[2] > 4:
        raise InputError(f"its {pixels.shape[2]} channels are not supported; save it as grey, RGB or CMYK")
    return Picture(pixels, resolution, metadata, extra_channels)


def _keep_exif(block: bytes, metadata: Metadata) -> None:
    metadata.exif = block.removeprefix(b"Exif\0\0")
    try:
        if block:
            next(ifd.Reader(io.BytesIO(metadata.exif)).directories())
    except ValueError:
        metadata.exif = b""
        metadata.left_out.append("damaged EXIF")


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
