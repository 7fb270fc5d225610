"""The parts of PNG and JPEG files that libvips passes over: animation, gamma and colour chunks, and comments."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from sr_keras.errors import InputError

_KEPT = {b"gAMA", b"cHRM", b"sRGB", b"cICP", b"\xff\xfe"}


def _headers(file: BinaryIO, kind: str) -> Iterator[tuple[bytes, int, int]]:
    """The tag, offset and whole size of each segment before the pixels."""
    offset = 8 if kind == "PNG" else 2
    while file.seek(offset) and len(header := file.read(8)) == 8:
        if kind == "PNG":
            tag, size = header[4:], struct.unpack(">I", header[:4])[0] + 12
        else:
            tag, size = header[:2], struct.unpack(">H", header[2:4])[0] + 2
        if tag in (b"IDAT", b"\xff\xda") or (kind == "JPEG" and tag[0] != 0xFF):
            return
        yield tag, offset, size
        offset += size


def collect(file: BinaryIO, kind: str) -> bytes:
    """The segments to copy into an output of the same format."""
    kept = b""
    for tag, offset, size in _headers(file, kind):
        if tag == b"acTL":
            raise InputError("it is an animated PNG; save its frames as separate images")
        if tag in _KEPT:
            file.seek(offset)
            kept += file.read(size)
    return kept


def insert(file: BinaryIO, kind: str, segments: bytes) -> None:
    """Puts `segments` into a written file, after the headers that must come first."""
    tags = list(_headers(file, kind))
    offset = sum(tags[0][1:]) if kind == "PNG" else next(at for tag, at, _ in tags if tag[1] >> 4 != 0xE)
    file.seek(offset)
    rest = file.read()
    file.seek(offset)
    file.writelines([segments, rest])
