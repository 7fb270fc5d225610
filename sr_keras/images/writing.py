"""Encodes pictures. A format that would spoil the pixels is refused, and any other loss is reported."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyvips

from sr_keras.errors import InputError
from sr_keras.files import atomic, restrict_access
from sr_keras.images import jpeg, mapped, photoshop, png, stamp, tiff, vips, xmp
from sr_keras.images.formats import DEFAULT_ENCODING, FORMATS, Encoding, format_of
from sr_keras.images.picture import Metadata, Picture
from sr_keras.images.stamp import Stamp

logger = logging.getLogger("sr_keras")


def check_writable(name: str, pixels: np.ndarray, size: tuple[int, ...], encoding: Encoding) -> None:
    """Raises `InputError` unless the format `name` can hold pixels like these, at `size`."""
    limits, cure = FORMATS[name], "write a .png or .tif"
    if pixels.dtype.kind == "f" and name != "TIFF":
        lost, cure = "floating-point samples", "write a .tif"
    elif not limits.alpha and _is_transparent(pixels):
        lost, cure = "transparency (alpha)", f"pass --background, or {cure}"
    elif pixels.dtype == np.uint16 and not limits.deep and not encoding.format:
        lost, cure = "16-bit samples", f"pass --format {limits.suffixes[0][1:]} to round them, or {cure}"
    elif max(size) > limits.longest_side:
        lost = f"a side of {max(size)} pixels"
    else:
        return
    raise InputError(f"{name} cannot hold {lost}; {cure}")


def _is_transparent(pixels: np.ndarray) -> bool:
    opaque = np.iinfo(pixels.dtype).max
    return pixels.shape[2] in (2, 4) and any(band[..., -1].min() < opaque for band in mapped.bands(pixels))


def write(
    path: Path,
    picture: Picture,
    *,
    source: Path | None = None,
    stamp: Stamp | None = None,
    encoding: Encoding = DEFAULT_ENCODING,
) -> None:
    """Writes `picture` in the format that `path`'s suffix names. What it cannot carry is logged as a warning."""
    name = format_of(path)
    check_writable(name, picture.pixels, picture.pixels.shape[:2], encoding)
    with output_file(path, source) as file:
        left_out = encode(file, name, picture, encoding, stamp.encode() if stamp else b"")
    report(path, left_out)


@contextmanager
def output_file(path: Path, source: Path | None) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all, and is no more readable to others than the file `source`."""
    with atomic(path) as draft:
        with draft.open("wb+") as file:
            yield file
        if source:
            restrict_access(draft, like=source)


def report(output: Path | str, left_out: list[str]) -> None:
    if left_out:
        logger.warning("%s is written without %s", output, ", ".join(dict.fromkeys(left_out)))


def encode(file: BinaryIO, name: str, picture: Picture, encoding: Encoding, record: bytes = b"") -> list[str]:
    """Fills an empty file, with the encoded stamp `record`. Returns the names of what was left out."""
    picture = as_asked(picture, encoding)
    left_out = losses(picture, name)
    if not _holds_profile(name, picture):
        picture = replace(picture, metadata=replace(picture.metadata, icc_profile=b""))
    if name == "BMP":
        from sr_keras.images import bmp

        bmp.encode(file, replace(picture, pixels=as_8_bits(picture.pixels)))
        stamp.append(file, name, record)
        return left_out
    with vips.in_use():
        _save(file, name, picture, _saver_options(name, picture, encoding))
    if name == "PNG":
        png.add_metadata(file, picture.metadata, record)
    elif name == "JPEG":
        jpeg.add_metadata(file, picture, record)
    else:
        left_out += tiff.add_metadata(file, picture) if name == "TIFF" else []
        stamp.append(file, name, record)
    return left_out


def as_asked(picture: Picture, encoding: Encoding) -> Picture:
    """With the DPI that was asked for, and stripped of all but what decides how it looks."""
    old = metadata = picture.metadata
    if encoding.strip:
        metadata = Metadata(old.icc_profile, png_chunks=png.colour_chunks(old), extra_samples=old.extra_samples)
        metadata.resolution_unit, metadata.lossy, metadata.duration = old.resolution_unit, old.lossy, old.duration
    if not encoding.dpi:
        return replace(picture, metadata=metadata)
    metadata = replace(metadata, resolution_unit="in", xmp=xmp.without_resolution(metadata.xmp))
    return replace(picture, metadata=metadata, pixels_per_mm=(encoding.dpi / 25.4, encoding.dpi / 25.4))


def as_8_bits(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    return np.concatenate([(band / np.float32(257)).round().astype(np.uint8) for band in mapped.bands(pixels)])


def _saver_options(name: str, picture: Picture, encoding: Encoding) -> dict[str, Any]:
    quality, is_deep = encoding.quality, picture.pixels.dtype == np.uint16
    effort = 1 if picture.metadata.duration is None else 0  # Frames must keep up with the model.
    # `exact` keeps the colour under clear pixels.
    webp: dict[str, Any] = {"lossless": True, "effort": effort, "Q": 25, "exact": True}
    if quality or picture.metadata.lossy:
        webp = {"Q": quality or 90, "effort": effort, "exact": True}
    options: dict[str, dict[str, Any]] = {
        "PNG": {"compression": 3, "filter": "paeth"},
        "JPEG": {"Q": quality or 95, "subsample_mode": "off"},
        "WebP": webp,
        "AVIF": {"compression": "av1", "Q": quality or 80, "effort": 1, "bitdepth": 10 if is_deep else 8},
        "TIFF": {"compression": "deflate", "level": 3, "bigtiff": picture.nbytes > 2**31},
        "GIF": {"effort": 1, "dither": 0},
    }
    return options[name] | ({"keep": "icc"} if encoding.strip else {})


def losses(picture: Picture, name: str) -> list[str]:
    """The names of what the input held and a file in the format `name` will not."""
    metadata = picture.metadata
    has_extra_channels = tiff.had_extra_channels(metadata) or picture.extra_channels
    lost = {
        "the extra channels": has_extra_channels and name != "TIFF",
        "the colour profile": metadata.icc_profile and not _holds_profile(name, picture),
        "EXIF": metadata.exif and not _holds_exif(name, metadata),
        "XMP": metadata.xmp and (name in ("BMP", "GIF") or (name == "JPEG" and not jpeg.holds_xmp(metadata.xmp))),
        "IPTC": photoshop.IPTC in metadata.photoshop and name not in ("JPEG", "TIFF"),
        "Photoshop's resources": metadata.photoshop.keys() - {photoshop.IPTC} and name not in ("JPEG", "TIFF"),
        "JPEG comments": metadata.jpeg_comments and name != "JPEG",
        "GeoTIFF tags": metadata.geotiff and name != "TIFF",
    }
    parts = metadata.left_out + [part for part, is_lost in lost.items() if is_lost]
    return parts if name == "PNG" else parts + png.describe_chunks(metadata)


def _holds_profile(name: str, picture: Picture) -> bool:
    # WebP and AVIF store grey as colour, and a grey image on a coloured background has become colour.
    is_colour = name in ("WebP", "AVIF") or picture.pixels.shape[2] > 2
    return name not in ("BMP", "GIF") and not (is_colour and picture.metadata.icc_profile[16:20] == b"GRAY")


def _holds_exif(name: str, metadata: Metadata) -> bool:
    return len(metadata.exif) <= jpeg.LONGEST_EXIF if name == "JPEG" else name not in ("BMP", "GIF")


def _save(file: BinaryIO, name: str, picture: Picture, options: dict[str, Any]) -> None:
    """Has libvips encode the pixels from where they lie, which may be on disk."""
    extra_channels = picture.extra_channels if name == "TIFF" else ()
    arrays = [mapped.contiguous(array) for array in (picture.pixels, *extra_channels)]
    image = _to_vips(arrays, name, picture)

    def release_pages(*_: object) -> None:
        for array in arrays:
            mapped.release(array)

    if any(mapped.mapping_of(array) is not None for array in arrays):
        image.set_progress(True)
        image.signal_connect("eval", release_pages)
    try:
        vips.save(image, file, name, **options)
    finally:
        arrays.clear()  # pyvips may keep the callback for longer than the image.


def _to_vips(arrays: list[np.ndarray], name: str, picture: Picture) -> pyvips.Image:
    image, *extra = map(vips.wrap, arrays)
    colours = image.bands - picture.has_alpha
    # AVIF's alpha is lossy, and would make an opaque image faintly see-through.
    if picture.has_alpha and (not FORMATS[name].alpha or (name == "AVIF" and not _is_transparent(picture.pixels))):
        image = image[:colours]
    elif picture.has_alpha and extra:
        extra.insert(tiff.alpha_position(picture), image[colours])
        image = image[:colours]
    if extra:
        image = image.bandjoin(extra)
    if image.format == "ushort" and not FORMATS[name].deep:
        image = (image / 257).rint().cast("uchar")
    interpretations = {1: "grey16", 3: "rgb16"} if image.format == "ushort" else {1: "b-w", 3: "srgb"}
    image = image.copy(interpretation=interpretations[colours])
    if name != "TIFF":
        _attach_metadata(image, name, picture.metadata)
    # Attaching EXIF also set the original's resolution and orientation. The pixels are upright now.
    image = image.copy(xres=picture.pixels_per_mm[0], yres=picture.pixels_per_mm[1])
    image.set_type(pyvips.GValue.gint_type, "orientation", 1)
    if picture.metadata.resolution_unit:
        image.set_type(pyvips.GValue.gstr_type, "resolution-unit", picture.metadata.resolution_unit)
    return image


def _attach_metadata(image: pyvips.Image, name: str, metadata: Metadata) -> None:
    """The parts that libvips writes well. Each format's module adds the others afterwards."""
    if metadata.icc_profile:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", metadata.icc_profile)
    if metadata.xmp and name in ("WebP", "AVIF"):
        image.set_type(pyvips.GValue.blob_type, "xmp-data", metadata.xmp)
    if metadata.exif and _holds_exif(name, metadata):
        image.set_type(pyvips.GValue.blob_type, "exif-data", b"Exif\0\0" + metadata.exif)
        for field in image.get_fields():
            if field == "jpeg-thumbnail-data" or field.startswith("exif-ifd1-"):
                image.remove(field)
