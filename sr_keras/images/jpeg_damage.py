"""Tells a damaged JPEG from one with a harmless quirk.

libjpeg only warns of either, paints what is missing grey, and reports just its first warning. libvips can fail on
that warning, but misses one in the last rows.
So the quirks are taken out, and simplejpeg decodes what is left at an eighth of its size to find any other warning.
"""

import itertools
import math
import re

import simplejpeg

from sr_keras.errors import InputError
from sr_keras.images import jpeg
from sr_keras.images.jpeg import END_OF_IMAGE, START_OF_SCAN, Segment

_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _PROGRESSIVE, _LOSSLESS = {0xC0, 0xC1, 0xC9}, {0xC2, 0xCA}, {0xC3, 0xCB}
_ARITHMETIC = {0xC9, 0xCA}
_HUFFMAN_TABLES, _RESTART_INTERVAL, _JPEG_LS = 0xC4, 0xDD, 0xF7
_FIRST_AC_TABLE, _END_OF_BLOCK = 0x10, b"\0"
_ALL_COEFFICIENTS = bytes([0, 63, 0])  # How a sequential scan's header should end. Some phones write zeros.
_STRAY_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_RESTART = re.compile(rb"\xff([\xd0-\xd7])")
_ZEROS = re.compile(bytes(64))
_MOST_PADDING_VALUES = 32  # Padding is short or repetitive. Coded pixels that were left over are neither.
_MOST_RESTART_PADDING = 8


def frame_size(content: bytes) -> tuple[int, int]:
    """The width and height. Raises `InputError` for a kind of JPEG that is sound, but that cannot be decoded."""
    frame = _frame(content)
    bits, height, width = frame.data[0], int.from_bytes(frame.data[1:3]), int.from_bytes(frame.data[3:5])
    if frame.marker == _JPEG_LS:
        kind = "JPEG-LS"
    elif frame.marker in _LOSSLESS:
        kind = "lossless JPEG"
    elif frame.marker not in _SEQUENTIAL | _PROGRESSIVE:
        kind = "hierarchical JPEG"
    elif bits == 12:
        kind = "12-bit JPEG"
    elif height == 0:
        kind = "a JPEG that states its height after its pixels"
    else:
        return width, height
    raise InputError(f"{kind} is not supported; convert it to PNG or TIFF first")


def _frame(content: bytes) -> Segment:
    for segment in jpeg.segments(content):
        if segment.marker in _FRAME_MARKERS | {_JPEG_LS} and len(segment.data) >= 6:
            return segment
    raise ValueError("it has no frame header")


def without_quirks(content: bytes) -> bytes:
    """The same image, without stray bytes between segments, wrong scan headers or a missing end."""
    segments = list(jpeg.segments(content))
    kind = _frame(content).marker
    if kind in _PROGRESSIVE:
        # Its scan headers matter, and only the missing end shows that it was cut between two scans.
        return _joined(segments)
    mended = [
        segment._replace(data=segment.data[:-3] + _ALL_COEFFICIENTS) if segment.marker == START_OF_SCAN else segment
        for segment in segments
    ]
    # An arithmetic decoder takes an early end for the encoder's wish, so there the end must be the file's own.
    if mended[-1].marker != END_OF_IMAGE and kind not in _ARITHMETIC:
        mended.append(Segment(END_OF_IMAGE, b""))
    return _joined(mended)


def _joined(segments: list[Segment]) -> bytes:
    return b"".join([b"\xff\xd8", *(part for segment in segments for part in (segment.header(), segment.scan))])


def check(content: bytes) -> bool:
    """Raises `ValueError` if a JPEG without quirks is damaged. False if its layout keeps this from being told."""
    # Faults in the metadata would be the first warning, and hide any in the pixels.
    segments = [segment for segment in jpeg.segments(content) if not jpeg.APP0 <= segment.marker <= jpeg.APP15]
    frame, (width, height) = _frame(content), frame_size(content)
    # Each block of 8x8 pixels takes at least a bit. A progressive decoder would fill its memory before it noticed.
    if frame.marker not in _ARITHMETIC and sum(len(segment.scan) for segment in segments) * 8 < width * height // 64:
        raise ValueError(f"it is far too short for {width}x{height} pixels")
    if frame.marker in _SEQUENTIAL and _is_wiped(segments):
        raise ValueError("part of it is overwritten with zeros")
    try:
        colour_space = "CMYK" if frame.data[5] == 4 else "GRAY"
        simplejpeg.decode_jpeg(_joined(segments), colour_space, min_height=1, min_width=1, strict=True)
    except ValueError as error:
        if "subsampling" in str(error):
            return False
        stray = _STRAY_BYTES.search(str(error))
        if not stray or not _is_padding(segments, int(stray[1]), int(stray[2], 16)):
            raise
        if not _restarts_are_whole(segments, frame, width, height):
            raise ValueError("restart markers are missing") from None
    return True


def _is_wiped(segments: list[Segment]) -> bool:
    """Whether a sequential scan has a long run of zeros that no encoder wrote. A decoder may not notice one.

    Zeros repeat the first Huffman code. That is a flat area if the code means "end of block", and else nonsense.
    """
    scans = [segment.scan for segment in segments if segment.marker == START_OF_SCAN]
    tables = b"".join(segment.data for segment in segments if segment.marker == _HUFFMAN_TABLES)
    # A table is its id, the number of codes of each of 16 lengths, and their meanings.
    while tables and tables[0] != _FIRST_AC_TABLE:
        tables = tables[17 + sum(tables[1:17]) :]
    if len(scans) != 1 or tables[17:18] in (b"", _END_OF_BLOCK):
        return False
    return bytes(256) in bytes(scans[0]).rstrip(b"\xff").rstrip(b"\0")  # Zeros at the end may be padding.


def _is_padding(segments: list[Segment], count: int, marker: int) -> bool:
    """Whether `count` unused bytes before `marker` were put there by the encoder, and not left over by damage."""
    if 0xD0 <= marker <= 0xD7:
        return count <= _MOST_RESTART_PADDING
    scans = (first.scan for first, second in itertools.pairwise(segments) if second.marker == marker and first.scan)
    # Zeros that reach further back than the unused bytes were decoded as pixels.
    return any(len(set(scan[-count:])) <= _MOST_PADDING_VALUES and not _ZEROS.search(scan[:-count]) for scan in scans)


def _restarts_are_whole(segments: list[Segment], frame: Segment, width: int, height: int) -> bool:
    """Whether the first scan has all of its restart markers, in their order from 0 to 7 and round again."""
    interval = next((int.from_bytes(each.data) for each in segments if each.marker == _RESTART_INTERVAL), 0)
    if not interval:
        return True
    sampling = frame.data[7] if frame.data[5] > 1 else 0x11  # The first channel's blocks in a unit, across and down.
    units = math.ceil(width / (8 * (sampling >> 4))) * math.ceil(height / (8 * (sampling & 15)))
    markers = _RESTART.findall(next(each.scan for each in segments if each.marker == START_OF_SCAN))
    in_order = all(marker[0] % 8 == index % 8 for index, marker in enumerate(markers))
    return in_order and len(markers) + 1 >= units / interval
