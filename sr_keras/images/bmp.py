"""BMP, which libvips neither reads nor writes."""

import struct
from typing import BinaryIO

from PIL import BmpImagePlugin

from sr_keras.errors import InputError
from sr_keras.images import mapped
from sr_keras.images.picture import Metadata, Picture
from sr_keras.images.pillow import from_pillow

_FILE_HEADER_SIZE, _INFO_HEADER_SIZE, _V5_HEADER_SIZE = 14, 40, 124


def open_header(file: BinaryIO) -> BmpImagePlugin.BmpImageFile:
    """The image, not yet decoded. Raises `ValueError` if its header is damaged."""
    file.seek(_FILE_HEADER_SIZE)
    plausible = 12 <= int.from_bytes(file.read(4), "little") <= _V5_HEADER_SIZE
    file.seek(0)
    try:
        return BmpImagePlugin.BmpImageFile(file)
    except (OSError, SyntaxError) as error:
        if plausible and str(error).startswith("Unsupported"):
            raise InputError(f"this kind of BMP is not supported ({error}); convert it to PNG first") from None
        raise ValueError(error) from None


def decode(image: BmpImagePlugin.BmpImageFile, file: BinaryIO) -> Picture:
    """Raises `ValueError` if the pixels are damaged."""
    across, down = (dpi or 72 for dpi in image.info.get("dpi", (72, 72)))
    metadata = Metadata(icc_profile=_profile(file))
    try:
        return Picture(from_pillow(image), (across / 25.4, down / 25.4), metadata)
    except OSError as error:
        raise ValueError(error) from None


def _profile(file: BinaryIO) -> bytes:
    file.seek(_FILE_HEADER_SIZE)
    header = file.read(_V5_HEADER_SIZE).ljust(_V5_HEADER_SIZE)
    header_size, colour_space, offset, size = struct.unpack("<I52x4s52xII4x", header)
    if header_size != _V5_HEADER_SIZE or colour_space != b"DEBM":  # "MBED" as a little-endian number.
        return b""
    file.seek(_FILE_HEADER_SIZE + offset)
    return file.read(size)


def encode(file: BinaryIO, picture: Picture) -> None:
    """Writes 8-bit grey or 24-bit colour, a few rows at a time. Pillow would copy the whole image first."""
    colour = picture.pixels[..., :-1] if picture.has_alpha else picture.pixels
    height, width, channels = colour.shape
    palette = b"".join(bytes([level, level, level, 0]) for level in range(256)) if channels == 1 else b""
    padding = bytes(-width * channels % 4)
    size = (width * channels + len(padding)) * height
    start = _FILE_HEADER_SIZE + _INFO_HEADER_SIZE + len(palette)
    per_metre = (min(round(value * 1000), 2**31 - 1) for value in picture.pixels_per_mm)
    file.write(struct.pack("<2sI4xI", b"BM", start + size, start))
    file.write(struct.pack("<IiiHH4xIii8x", _INFO_HEADER_SIZE, width, height, 1, 8 * channels, size, *per_metre))
    file.write(palette)
    for band in mapped.bands(colour[::-1, :, ::-1]):  # From the bottom up, and blue first.
        file.writelines(row.tobytes() + padding for row in band)
