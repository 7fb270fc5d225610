"""A PNG's chunks other than its pixels. libvips garbles text, and passes over the rest."""

import struct
import zlib
from collections.abc import Container, Iterator
from typing import BinaryIO

from sr_keras.errors import InputError
from sr_keras.files import insert
from sr_keras.images.picture import Metadata

_HEADER_SIZE = 33  # The signature and the IHDR chunk.
_STAMP = b"srKS"  # The case of its letters tells editors to drop it when they change the pixels.
_TEXT = {b"tEXt", b"zTXt", b"iTXt"}
_COLOUR = {b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI"}
# These are read by libvips, or only describe how and when the old pixels were stored.
_PASSED_OVER = {b"IHDR", b"PLTE", b"IDAT", b"tRNS", b"iCCP", b"pHYs", b"sBIT", b"hIST", b"sPLT", b"bKGD", b"tIME"}
_PASSED_OVER |= {b"iDOT", b"vpAg", b"caNv", b"orNT", b"fcTL", b"fdAT", _STAMP}
_XMP_KEYWORD = b"XML:com.adobe.xmp"
# ImageMagick and GIMP keep these blocks as hexadecimal text.
_RAW_EXIF_KEYWORDS = (b"Raw profile type exif", b"Raw profile type APP1")
_RAW_XMP_KEYWORD = b"Raw profile type xmp"
_LONGEST_TEXT = 2**26
_SRGB_GAMMA = (b"gAMA", struct.pack(">I", 45455))


def frame_count(file: BinaryIO) -> int:
    count = 1
    for kind, data, _ in chunks(file):
        if kind == b"CgBI":
            raise InputError("Apple's CgBI variant of PNG is not supported; save it again as a standard PNG")
        if kind == b"acTL":
            count = max(int.from_bytes(data[:4]), 1)
    return count


def read_metadata(file: BinaryIO) -> Metadata:
    metadata = Metadata()
    for kind, data, checksum in chunks(file):
        try:
            if checksum != zlib.crc32(kind + data):
                raise ValueError("wrong checksum")
            _take(kind, data, metadata)
        except (ValueError, zlib.error):
            metadata.left_out.append(f"a damaged {kind.decode()} chunk")
    return metadata


def chunks(file: BinaryIO, passed_over: Container[bytes] = _PASSED_OVER) -> Iterator[tuple[bytes, bytes, int]]:
    """The type, data and checksum of each chunk, by default of those that hold metadata."""
    offset, end = 8, file.seek(0, 2)
    while offset + 12 <= end:
        file.seek(offset)
        size, kind = struct.unpack(">I4s", file.read(8))
        offset += size + 12
        if kind == b"IEND" or not kind.isalpha() or offset > end:
            return
        if kind not in passed_over:
            yield kind, file.read(size), int.from_bytes(file.read(4))


def _take(kind: bytes, data: bytes, metadata: Metadata) -> None:
    keyword = data.partition(b"\0")[0] if kind in _TEXT else None
    # A small last letter marks a chunk as safe to copy. An offset in pixels is marked so, but would be stale.
    safe_to_copy = kind[3:].islower() and kind != b"oFFs"
    if kind == b"eXIf":
        metadata.exif = data
    elif keyword == _XMP_KEYWORD:
        metadata.xmp = _text(kind, data)
    elif keyword in _RAW_EXIF_KEYWORDS:
        metadata.exif = metadata.exif or _raw_profile(_text(kind, data))
    elif keyword == _RAW_XMP_KEYWORD:
        metadata.xmp = metadata.xmp or _raw_profile(_text(kind, data))
    elif safe_to_copy or kind in _COLOUR:
        metadata.png_chunks.append((kind, data))
    elif kind != b"acTL":
        metadata.left_out.append(f"the {kind.decode()} chunk")


def _text(kind: bytes, data: bytes) -> bytes:
    _, body = data.split(b"\0", 1)
    if kind == b"tEXt":
        return body
    if kind == b"zTXt":
        compressed, text = True, body[1:]
    else:
        _language, _translated_keyword, text = body[2:].split(b"\0", 2)
        compressed = body[0] == 1
    return zlib.decompressobj().decompress(text, _LONGEST_TEXT) if compressed else text


def _raw_profile(text: bytes) -> bytes:
    _name, _size, digits = text.split(maxsplit=2)
    return bytes.fromhex(digits.decode())


def add_metadata(file: BinaryIO, metadata: Metadata, stamp: bytes) -> None:
    """Adds to a file that libvips wrote."""
    added = [(_STAMP, stamp)] if stamp else []
    added += metadata.png_chunks
    if metadata.xmp:
        added.append((b"iTXt", _XMP_KEYWORD + bytes(5) + metadata.xmp))
    insert(file, _HEADER_SIZE, b"".join(framed(kind, data) for kind, data in added))


def framed(kind: bytes, data: bytes) -> bytes:
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)


def colour_chunks(metadata: Metadata) -> list[tuple[bytes, bytes]]:
    return [(kind, data) for kind, data in metadata.png_chunks if kind in _COLOUR]


def describe_chunks(metadata: Metadata) -> list[str]:
    """In words, what another format loses. Chunks that only say "sRGB" are no loss, since that is assumed."""
    kinds = {kind for kind, _ in metadata.png_chunks}
    needs_no_gamma = metadata.icc_profile or b"sRGB" in kinds or _SRGB_GAMMA in metadata.png_chunks
    lost = ["PNG text"] if kinds & _TEXT else []
    if kinds & _COLOUR and (b"cICP" in kinds or not needs_no_gamma):
        lost.append("PNG gamma and colour chunks")
    return lost + [f"the {kind.decode()} chunk" for kind in sorted(kinds - _TEXT - _COLOUR)]
