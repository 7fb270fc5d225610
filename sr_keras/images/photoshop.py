"""Photoshop's image resources, which hold a JPEG's IPTC record, and clipping paths in JPEG and TIFF."""

import struct

IPTC = 0x0404
# Thumbnails, and second copies of the resolution, colour profile, EXIF and XMP, which would all be out of date.
_STALE = {0x0409, 0x040C, 0x03ED, 0x040F, 0x0422, 0x0423, 0x0424}

Resources = dict[int, tuple[bytes, bytes]]  # A resource's id: its name and its data.


def parse(block: bytes) -> Resources:
    """The resources that are still true of an enlarged image."""
    resources, offset = {}, 0
    while block.startswith(b"8BIM", offset) and offset + 12 <= len(block):
        code, name_size = struct.unpack_from(">HB", block, offset + 4)
        name = block[offset + 7 : offset + 7 + name_size]
        start = offset + 12 + name_size // 2 * 2  # The name and the data are each padded to an even size.
        size = int.from_bytes(block[start - 4 : start])
        if code not in _STALE:
            resources[code] = name, block[start : start + size]
        offset = start + size + size % 2
    return resources


def encode(resources: Resources) -> bytes:
    block = b""
    for code, (name, data) in resources.items():
        block += struct.pack(">4sHB", b"8BIM", code, len(name)) + name + bytes(1 - len(name) % 2)
        block += struct.pack(">I", len(data)) + data + bytes(len(data) % 2)
    return block
