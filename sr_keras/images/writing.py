"""Encodes pictures, refusing a format that would lose part of one."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyvips

from sr_keras.errors import InputError, UsageError
from sr_keras.files import atomic
from sr_keras.images import segments
from sr_keras.images.finding import FORMATS
from sr_keras.images.reading import Picture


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


def check_writable(path: Path, pixels: np.ndarray, scale: int = 1) -> None:
    """Raises `InputError` unless `path`'s format can hold `pixels` enlarged `scale` times."""
    name = format_of(path)
    limits, side = _FORMATS[name], max(pixels.shape[:2]) * scale
    if pixels.shape[2] in (2, 4) and not limits.alpha and pixels[..., -1].min() < np.iinfo(pixels.dtype).max:
        lost = "transparency (alpha)"
    elif pixels.dtype == np.uint16 and not limits.deep:
        lost = "16-bit samples"
    elif side > limits.longest_side:
        lost = f"a side of {side} pixels"
    else:
        return
    raise InputError(f"{path}: {name} cannot hold {lost}; write a .png or .tif")


def write(path: Path, picture: Picture) -> None:
    """Writes `picture` in the format that `path`'s suffix names. The file appears whole or not at all."""
    check_writable(path, picture.pixels)
    name, pixels = format_of(path), picture.pixels
    if pixels.shape[2] in (2, 4) and not _FORMATS[name].alpha:
        pixels = pixels[..., :-1]
    with atomic(path) as draft, draft.open("wb+") as file:
        if name == "BMP":
            from sr_keras.images.pillow import to_pillow

            to_pillow(pixels).save(file, "BMP", dpi=[value * 25.4 for value in picture.pixels_per_mm])
            return
        options = _FORMATS[name].options | ({"bigtiff": True} if name == "TIFF" and pixels.nbytes > 2**31 else {})
        save = getattr(_to_vips(pixels, picture), f"{name.lower()}save_target")
        try:
            save(pyvips.Target.new_to_descriptor(file.fileno()), **options)
        except pyvips.Error as error:
            raise OSError(f"{path}: could not be written ({' '.join(error.detail.split())})") from None
        if picture.segments.get(name):
            segments.insert(file, name, picture.segments[name])


def _to_vips(pixels: np.ndarray, picture: Picture) -> pyvips.Image:
    height, width, channels = pixels.shape
    deep, colour = pixels.dtype == np.uint16, channels > 2
    data = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8).data
    image = pyvips.Image.new_from_memory(data, width, height, channels, "ushort" if deep else "uchar")
    interpretation = [["b-w", "srgb"], ["grey16", "rgb16"]][deep][colour]
    image = image.copy(interpretation=interpretation, xres=picture.pixels_per_mm[0], yres=picture.pixels_per_mm[1])
    for name, (kind, value) in picture.metadata.items():
        image.set_type(kind, name, value)
    # The pixels are upright now, whatever the metadata said of the original.
    image.set_type(pyvips.GValue.gint_type, "orientation", 1)
    if "xmp-data" in picture.metadata:
        xmp = re.sub(rb"""(tiff:Orientation(=["']|>))\d""", rb"\g<1>1", image.get("xmp-data"))
        image.set("xmp-data", xmp)
        image.set_type(pyvips.GValue.gstr_type, "png-comment-999-XML:com.adobe.xmp", xmp.decode(errors="replace"))
    return image
