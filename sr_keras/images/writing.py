"""Encodes pictures. A format that would spoil the pixels is refused, and any other loss is reported."""

import io
import logging
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyvips

from sr_keras.errors import InputError, UsageError
from sr_keras.files import atomic, restrict_access
from sr_keras.images import jpeg, mapped, photoshop, png, tiff, vips
from sr_keras.images.finding import FORMATS
from sr_keras.images.picture import Metadata, Picture
from sr_keras.images.stamp import Stamp

logger = logging.getLogger("sr_keras")


class _Format(NamedTuple):
    alpha: bool
    deep: bool
    longest_side: int
    options: dict[str, Any]


_FORMATS = {
    "PNG": _Format(True, True, 10_000_000, {"compression": 3, "filter": "paeth"}),
    "JPEG": _Format(False, False, 65_500, {"Q": 95, "subsample_mode": "off"}),
    "WebP": _Format(True, False, 16_383, {"lossless": True, "effort": 1, "Q": 25}),
    "TIFF": _Format(True, True, 10_000_000, {"compression": "deflate", "level": 3}),
    "BMP": _Format(False, False, 32_767, {}),
}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"{path}: an output's name must end in .png, .jpg, .webp, .tif or .bmp.")
    return FORMATS[path.suffix.lower()]


def holds_extra_channels(path: Path) -> bool:
    return format_of(path) == "TIFF"


def check_writable(path: Path, pixels: np.ndarray, scale: int = 1) -> None:
    """Raises `InputError` unless `path`'s format can hold `pixels` enlarged `scale` times."""
    name = format_of(path)
    limits, side = _FORMATS[name], max(pixels.shape[:2]) * scale
    if not limits.alpha and _is_transparent(pixels):
        lost = "transparency (alpha)"
    elif pixels.dtype == np.uint16 and not limits.deep:
        lost = "16-bit samples"
    elif side > limits.longest_side:
        lost = f"a side of {side} pixels"
    else:
        return
    raise InputError(f"{path}: {name} cannot hold {lost}; write a .png or .tif")


def _is_transparent(pixels: np.ndarray) -> bool:
    opaque = np.iinfo(pixels.dtype).max
    return pixels.shape[2] in (2, 4) and any(band[..., -1].min() < opaque for band in mapped.bands(pixels))


def write(path: Path, picture: Picture, *, source: Path | None = None, stamp: Stamp | None = None) -> None:
    """Writes `picture` in the format that `path`'s suffix names. The file appears whole or not at all.

    It is no more readable to others than the file `source`. What it cannot carry is logged as a warning.
    """
    check_writable(path, picture.pixels)
    with atomic(path) as draft:
        with draft.open("wb+") as file:
            left_out = _encode(file, format_of(path), picture, stamp.encode() if stamp else b"")
        if source:
            restrict_access(draft, like=source)
    if left_out:
        logger.warning("%s is written without %s", path, ", ".join(dict.fromkeys(left_out)))


def _encode(file: BinaryIO, name: str, picture: Picture, stamp: bytes) -> list[str]:
    """Returns the names of what was left out."""
    left_out = picture.metadata.left_out + _no_room_for(picture, name)
    if name == "BMP":
        from sr_keras.images import bmp

        bmp.encode(file, picture)
        return left_out
    with vips.in_use():
        _save(file, name, picture)
    if name == "PNG":
        png.add_metadata(file, picture.metadata, stamp)
    elif name == "JPEG":
        jpeg.add_metadata(file, picture.metadata, stamp)
    elif name == "TIFF":
        left_out += tiff.add_metadata(file, picture, stamp)
    elif stamp:
        _append_webp_chunk(file, b"srks", stamp)
    return left_out


def _no_room_for(picture: Picture, name: str) -> list[str]:
    metadata = picture.metadata
    has_extra_channels = len(metadata.extra_samples) > picture.has_alpha or picture.extra_channels
    grey_as_rgb = name == "WebP" and picture.pixels.shape[2] < 3
    lost = {
        "the extra channels": has_extra_channels and name != "TIFF",
        "the colour profile": metadata.icc_profile and (name == "BMP" or grey_as_rgb),
        "EXIF": metadata.exif and not _holds_exif(name, metadata),
        "XMP": metadata.xmp and (name == "BMP" or (name == "JPEG" and not jpeg.holds_xmp(metadata.xmp))),
        "IPTC": photoshop.IPTC in metadata.photoshop and name not in ("JPEG", "TIFF"),
        "Photoshop's resources": metadata.photoshop.keys() - {photoshop.IPTC} and name not in ("JPEG", "TIFF"),
        "JPEG comments": metadata.jpeg_comments and name != "JPEG",
        "GeoTIFF tags": metadata.geotiff and name != "TIFF",
    }
    parts = [part for part, is_lost in lost.items() if is_lost]
    return parts if name == "PNG" else parts + png.describe_chunks(metadata)


def _holds_exif(name: str, metadata: Metadata) -> bool:
    return len(metadata.exif) <= jpeg.LONGEST_EXIF if name == "JPEG" else name != "BMP"


def _save(file: BinaryIO, name: str, picture: Picture) -> None:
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
    options = _FORMATS[name].options | ({"bigtiff": True} if name == "TIFF" and picture.nbytes > 2**31 else {})
    try:
        getattr(image, f"{name.lower()}save_target")(pyvips.Target.new_to_descriptor(file.fileno()), **options)
    except pyvips.Error as error:
        raise OSError(" ".join(error.detail.split()) or error.message) from None
    finally:
        arrays.clear()  # pyvips may keep the callback for longer than the image.


def _to_vips(arrays: list[np.ndarray], name: str, picture: Picture) -> pyvips.Image:
    image, *extra = map(vips.wrap, arrays)
    colours = image.bands - picture.has_alpha
    if picture.has_alpha and not _FORMATS[name].alpha:
        image = image[:colours]
    elif picture.has_alpha and extra:
        extra.insert(tiff.alpha_position(picture), image[colours])
        image = image[:colours]
    if extra:
        image = image.bandjoin(extra)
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
    if metadata.xmp and name == "WebP":
        image.set_type(pyvips.GValue.blob_type, "xmp-data", metadata.xmp)
    if metadata.exif and _holds_exif(name, metadata):
        image.set_type(pyvips.GValue.blob_type, "exif-data", b"Exif\0\0" + metadata.exif)
        for field in image.get_fields():
            if field == "jpeg-thumbnail-data" or field.startswith("exif-ifd1-"):
                image.remove(field)


def _append_webp_chunk(file: BinaryIO, kind: bytes, data: bytes) -> None:
    file.seek(0, io.SEEK_END)
    file.write(kind + len(data).to_bytes(4, "little") + data + bytes(len(data) % 2))
    riff_size = file.tell() - 8
    file.seek(4)
    file.write(riff_size.to_bytes(4, "little"))
