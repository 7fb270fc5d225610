"""Animated PNG. libvips sees only its first picture, and Pillow loses 16 bits and blends alpha wrongly."""

import io
import itertools
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO, NamedTuple

import numpy as np

from sr_keras.images import decoding, png, vips
from sr_keras.images.picture import EncodedFrame, Picture
from sr_keras.resize import peak, to_pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CONTROL = struct.Struct(">4xIIIIHHBB")
_TO_CLEAR, _TO_PREVIOUS = 1, 2  # What becomes of a frame's area after it is shown.


class _Control(NamedTuple):
    width: int
    height: int
    left: int
    top: int
    numerator: int  # Of the duration in seconds.
    denominator: int
    disposal: int
    blends: int


def read(file: BinaryIO) -> Iterator[Picture]:
    """Each frame as a viewer would show it."""
    metadata, count = png.read_metadata(file), png.frame_count(file)
    metadata.plays = next(int.from_bytes(data[4:]) for kind, data, _ in png.chunks(file) if kind == b"acTL")
    image = decoding.load(file, "PNG")
    colours = 1 if image.bands < 3 else 3
    canvas = np.zeros((image.height, image.width, colours + 1), np.uint16 if image.format == "ushort" else np.uint8)
    controls = [_control(data) for kind, data, _ in png.chunks(file, (b"IDAT", b"fdAT")) if kind == b"fcTL"]
    if len(controls) != count:
        raise ValueError(f"it has {len(controls)} of its {count} frames")
    has_alpha = image.hasalpha() or any(control.disposal == _TO_CLEAR for control in controls)
    for control, patch in zip(controls, _patches(file), strict=True):
        area = canvas[control.top : control.top + control.height, control.left : control.left + control.width]
        if patch.shape[2] == colours:
            patch = np.dstack([patch, np.full_like(patch[..., :1], peak(patch.dtype))])
        before = area.copy()
        area[:] = _over(patch, area) if control.blends else patch
        duration = 1000 * control.numerator / (control.denominator or 100)
        frame = vips.wrap(canvas[..., : colours + has_alpha].copy())
        yield decoding.decode(image, replace(metadata, duration=duration, left_out=[*metadata.left_out]), frame)
        if control.disposal:
            area[:] = before if control.disposal == _TO_PREVIOUS else 0


def _control(data: bytes) -> _Control:
    if len(data) != _CONTROL.size:
        raise ValueError("a frame's header has the wrong size")
    return _Control(*_CONTROL.unpack(data))


def _patches(file: BinaryIO) -> Iterator[np.ndarray]:
    """Each frame's own pixels, decoded as a PNG of their own. A still for viewers that cannot animate is no frame."""
    header = palette = size = b""
    parts: list[bytes] = []
    for kind, data, checksum in itertools.chain(png.chunks(file, passed_over=()), [(b"IEND", b"", 0)]):
        if kind in (b"IDAT", b"fdAT", b"fcTL") and checksum != zlib.crc32(kind + data):
            raise ValueError("a frame's checksum is wrong")
        if kind == b"IHDR":
            header = data
        elif kind in (b"PLTE", b"tRNS"):
            palette += png.framed(kind, data)
        elif kind in (b"IDAT", b"fdAT"):
            parts.append(png.framed(b"IDAT", data[4:] if kind == b"fdAT" else data))
        elif kind in (b"fcTL", b"IEND"):
            if size:
                still = [_SIGNATURE, png.framed(b"IHDR", size + header[8:]), palette, *parts, png.framed(b"IEND", b"")]
                content = io.BytesIO(b"".join(still))
                patch = decoding.load(content, "PNG")
                yield patch.numpy().reshape(patch.height, patch.width, patch.bands)
            if kind == b"fcTL":
                _check_inside(_control(data), header)
            size, parts = data[4:12], []


def _check_inside(control: _Control, header: bytes) -> None:
    width, height = struct.unpack_from(">II", header)
    if control.left + control.width > width or control.top + control.height > height:
        raise ValueError("a frame lies outside the picture")


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    white = np.float32(peak(top.dtype))
    top_share = top[..., -1:] / white
    bottom_share = bottom[..., -1:] / white * (1 - top_share)
    opacity = top_share + bottom_share
    colour = (top[..., :-1] * top_share + bottom[..., :-1] * bottom_share) / np.maximum(opacity, 1e-9)
    return to_pixels(np.dstack([colour, opacity * white]), top.dtype)


def animate(file: BinaryIO, stills: Iterable[EncodedFrame], count: int) -> None:
    """Joins `count` PNG files of one size and kind into an animated PNG, with the first one's metadata."""
    numbers = (number.to_bytes(4) for number in itertools.count())  # Shared by the frames' chunks, of both types.
    file.write(_SIGNATURE)
    for index, still in enumerate(stills):
        chunks = [(kind, data) for kind, data, _ in png.chunks(still.file, passed_over=())]
        if index == 0:
            file.writelines(png.framed(kind, data) for kind, data in chunks if kind != b"IDAT")
            file.write(png.framed(b"acTL", struct.pack(">II", count, still.plays)))
        seconds = Fraction(still.end - still.start)
        seconds = seconds.limit_denominator(max(65535 // (int(seconds) + 1), 1))  # Each part has 16 bits.
        # Every frame is whole: it lies at the corner, and replaces the one before.
        control = struct.pack(">II8xHH2x", still.width, still.height, seconds.numerator, seconds.denominator)
        file.write(png.framed(b"fcTL", next(numbers) + control))
        for data in (data for kind, data in chunks if kind == b"IDAT"):
            file.write(png.framed(b"fdAT", next(numbers) + data) if index else png.framed(b"IDAT", data))
    file.write(png.framed(b"IEND", b""))
