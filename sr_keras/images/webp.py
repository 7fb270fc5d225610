"""A WebP's chunks. libvips would need a whole animation at once, and encodes each frame several times over."""

import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from sr_keras.images.picture import EncodedFrame

_PIXELS = (b"ALPH", b"VP8 ", b"VP8L")
_FLAGS = {b"ICCP": 0x20, b"EXIF": 0x08, b"XMP ": 0x04}
_ALPHA, _ANIMATED = 0x10, 0x02
_REPLACES = b"\x02"  # A frame's flag: it is not blended with the one before.


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each chunk's type and size, with `file` at its data. A frame's own chunks follow it."""
    offset = 12
    while file.seek(offset) and len(header := file.read(8)) == 8:
        kind, size = header[:4], int.from_bytes(header[4:], "little")
        yield kind, size
        offset += 8 + (16 if kind == b"ANMF" else size + size % 2)


def is_lossy(file: BinaryIO) -> bool:
    return any(kind == b"VP8 " for kind, _ in _chunks(file))


def _framed(kind: bytes, data: bytes) -> bytes:
    return kind + len(data).to_bytes(4, "little") + data + bytes(len(data) % 2)


def append_chunk(file: BinaryIO, kind: bytes, data: bytes) -> None:
    """Adds to the end of a finished file."""
    file.seek(0, io.SEEK_END)
    file.write(_framed(kind, data))
    riff_size = file.tell() - 8
    file.seek(4)
    file.write(riff_size.to_bytes(4, "little"))


def animate(file: BinaryIO, stills: Iterable[EncodedFrame]) -> None:
    """Joins WebP files of one size into an animation, with the first one's metadata."""
    extras: dict[bytes, bytes] = {}
    for index, still in enumerate(stills):
        chunks = {kind: still.file.read(size) for kind, size in _chunks(still.file)}
        size = b"".join((side - 1).to_bytes(3, "little") for side in (still.width, still.height))
        if index == 0:
            extras = {kind: chunks[kind] for kind in _FLAGS if kind in chunks}
            flags = sum(_FLAGS[kind] for kind in extras) | _ANIMATED | _ALPHA * still.has_alpha
            file.write(b"RIFF\0\0\0\0WEBP" + _framed(b"VP8X", flags.to_bytes(4, "little") + size))
            if b"ICCP" in extras:
                file.write(_framed(b"ICCP", extras.pop(b"ICCP")))
            file.write(_framed(b"ANIM", bytes(4) + min(still.plays, 65535).to_bytes(2, "little")))
        header = bytes(6) + size + min(still.ticks(1000), 2**24 - 1).to_bytes(3, "little") + _REPLACES
        append_chunk(
            file, b"ANMF", header + b"".join(_framed(kind, chunks[kind]) for kind in _PIXELS if kind in chunks)
        )
    for kind, data in extras.items():
        append_chunk(file, kind, data)
