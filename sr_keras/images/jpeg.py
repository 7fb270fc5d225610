"""A JPEG's segments, and the metadata in them that libvips passes over."""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from sr_keras.files import insert
from sr_keras.images import photoshop, stamp
from sr_keras.images.picture import Metadata, Picture

END_OF_IMAGE, START_OF_SCAN, APP0, APP1, APP13, APP15, COMMENT = 0xD9, 0xDA, 0xE0, 0xE1, 0xED, 0xEF, 0xFE
LONGEST_EXIF = 65_527
_LONGEST_SEGMENT = 65_533
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_PHOTOSHOP = b"Photoshop 3.0\0"
# These are read by libvips, or only describe how the old pixels were stored.
_PASSED_OVER = (b"JFIF", b"JFXX", b"Exif\0", b"ICC_PROFILE", b"Adobe", b"AVI1", b"Ducky", stamp.PREFIX)
_NAMES = {
    b"MPF\0": "the extra images (such as a preview, depth map or HDR gain map)",
    b"http://ns.adobe.com/xmp/extension/": "extended XMP",
    b"JP": "content credentials (C2PA)",
}
# Within a scan, 0xFF is followed by 0 or by a restart marker. Neither starts a segment.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")


class Segment(NamedTuple):
    marker: int
    data: bytes
    scan: memoryview = memoryview(b"")  # The coded pixels after a start of scan, or stray bytes among the scans.

    def header(self) -> bytes:
        """The segment as it is written, up to its scan."""
        size = b"" if self.marker == END_OF_IMAGE else (len(self.data) + 2).to_bytes(2)
        return bytes([0xFF, self.marker]) + size + self.data


def segments(content: bytes) -> Iterator[Segment]:
    """The first image's segments. Stray bytes before the first scan are skipped, as decoders do."""
    match, in_scans = _MARKER.search(content), False
    while match:
        marker, start = match[0][1], match.end()
        if marker == END_OF_IMAGE:
            yield Segment(marker, b"")
            return
        end = start + int.from_bytes(content[start : start + 2])
        match = _MARKER.search(content, end)
        in_scans |= marker == START_OF_SCAN
        next_start = match.start() if match else len(content)
        scan_end = next_start if in_scans else end
        yield Segment(marker, content[start + 2 : end], memoryview(content)[end:scan_end])


def read_metadata(content: bytes) -> Metadata:
    metadata, resources = Metadata(), b""
    for marker, data, _ in segments(content):
        if marker == COMMENT:
            metadata.jpeg_comments.append(data)
        elif marker == APP1 and data.startswith(_XMP):
            metadata.xmp = data.removeprefix(_XMP)
        elif marker == APP13 and data.startswith(_PHOTOSHOP):
            resources += data.removeprefix(_PHOTOSHOP)
        elif APP0 <= marker <= APP15 and not data.startswith(_PASSED_OVER):
            names = (name for start, name in _NAMES.items() if data.startswith(start))
            metadata.left_out.append(next(names, f"the APP{marker - APP0} segment"))
    metadata.photoshop = photoshop.parse(resources)
    return metadata


def holds_xmp(packet: bytes) -> bool:
    return len(_XMP + packet) <= _LONGEST_SEGMENT


def add_metadata(file: BinaryIO, picture: Picture, stamp: bytes) -> None:
    """Adds to a file that libvips wrote, after the JFIF and EXIF segments that must come first."""
    metadata = picture.metadata
    added = [Segment(APP1, _XMP + metadata.xmp)] if metadata.xmp and holds_xmp(metadata.xmp) else []
    if stamp:
        added.append(Segment(APP15, stamp))
    resources, room = photoshop.encode(metadata.photoshop), _LONGEST_SEGMENT - len(_PHOTOSHOP)
    added += [Segment(APP13, _PHOTOSHOP + resources[at : at + room]) for at in range(0, len(resources), room)]
    added += [Segment(COMMENT, comment) for comment in metadata.jpeg_comments]

    offset = file.seek(2)
    while (header := file.read(4))[1] in (APP0, APP1):
        offset = file.seek(offset + 2 + int.from_bytes(header[2:]))
    if offset == 2:  # Told to keep no metadata, libvips leaves out the resolution too.
        dpi = b"".join(min(max(round(value * 25.4), 1), 65535).to_bytes(2) for value in picture.pixels_per_mm)
        added.insert(0, Segment(APP0, b"JFIF\0\x01\x01\x01" + dpi + bytes(2)))
    insert(file, offset, b"".join(segment.header() for segment in added))
