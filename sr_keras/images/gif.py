"""A GIF's blocks: whether they are whole, and how stills are joined into an animation."""

import io
import struct
from collections.abc import Iterable
from typing import BinaryIO

from sr_keras.images.picture import EncodedFrame

CLEAR = 255  # The index of transparent pixels in the frames that are written.
_EXTENSION, _IMAGE = b"!", b","


def check_whole(file: BinaryIO) -> None:
    """Raises `ValueError` if the file ends within a block. libvips would show what there is, and say nothing.

    A missing trailer is a common and harmless quirk.
    """

    def take(size: int) -> bytes:
        if len(data := file.read(size)) < size:
            raise ValueError("it ends within a frame")
        return data

    def skip_palette(flags: int) -> None:
        file.seek(3 * (2 << (flags & 7)) if flags & 0x80 else 0, io.SEEK_CUR)

    file.seek(0)
    skip_palette(take(13)[10])
    while (kind := file.read(1)) in (_EXTENSION, _IMAGE):
        if kind == _IMAGE:
            skip_palette(take(9)[8])
        take(1)  # An extension's label, or an image's code size.
        while size := take(1)[0]:
            take(size)


def animate(file: BinaryIO, stills: Iterable[EncodedFrame]) -> None:
    """Joins GIF files of one size, each a palette of 256 colours and one image, as Pillow writes them."""
    for index, still in enumerate(stills):
        still.file.seek(13)
        palette, descriptor = still.file.read(768), still.file.read(10)
        if index == 0:
            file.write(b"GIF89a" + struct.pack("<HHBBB", still.width, still.height, 0xF7, CLEAR, 0) + palette)
            if still.plays != 1:  # A GIF counts the repeats.
                repeats = min(max(still.plays - 1, 0), 65535)
                file.write(b"!\xff\x0bNETSCAPE2.0\x03\x01" + repeats.to_bytes(2, "little") + b"\0")
        # A frame with transparency is cleared away after it is shown, or it would show through the next.
        flags = 0b1001 if still.has_alpha else 0b0100
        file.write(b"!\xf9\x04" + struct.pack("<BHBx", flags, min(still.ticks(100), 65535), CLEAR))
        file.write(descriptor[:9] + b"\x87" + palette)  # A palette of its own.
        file.write(still.file.read()[:-1])
    file.write(b";")
