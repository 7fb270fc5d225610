"""Opens a file or bytes, tells its format by content, and puts a decoder's failure into words."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyvips

from sr_keras.errors import InputError
from sr_keras.images.finding import RAW_SUFFIXES

Input = Path | bytes

_IMAGE_SIGNATURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "WebP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1(....){1,6}?avi[fs])",
    "HEIC": rb"....ftyp(he[iv]|m[is]f1)",
    "GIF": rb"GIF8",
}
_FOREIGN_SIGNATURES = {"JPEG XL": rb"\xff\x0a|....JXL ", "JPEG 2000": rb"\xff\x4f\xff\x51|....jP  "}
VIDEO_SIGNATURES = {
    "MOV": rb"....(ftypqt  |moov|mdat|wide)",
    "MP4": rb"....ftyp",
    "WebM": rb"\x1a\x45\xdf\xa3.{,60}webm",
    "MKV": rb"\x1a\x45\xdf\xa3",
    "AVI": rb"RIFF....AVI ",
    "MPEG": rb"\0\0\x01\xba",
    "MPEG-TS": rb"(G.{187}){2}G|(....G.{187}){2}....G",
    "WMV": rb"\x30\x26\xb2\x75",
    "FLV": rb"FLV\x01",
}
_HEAD_SIZE = 400
# How the decoders say that a file is sound, but uses something that they lack.
_UNSUPPORTED = re.compile(r"unsupported(?! marker)|not (supported|implemented|configured)", re.IGNORECASE)


@contextmanager
def opened(source: Input) -> Iterator[tuple[BinaryIO, str]]:
    """The file and its format. A failure to read it becomes an `InputError`, which starts with a path's name."""
    prefix = f"{source}: " if isinstance(source, Path) else ""
    try:
        with _open(source) as file:
            kind = _identify(file.read(_HEAD_SIZE))
            file.seek(0)
            try:
                yield file, kind
            except InputError:
                raise
            except pyvips.Error as error:
                raise explained(kind, error.detail.strip() or error.message) from None
            except ValueError as error:
                raise explained(kind, str(error)) from None
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    except OSError as error:
        raise InputError(f"{prefix}{error.strerror}") from None


def _open(source: Input) -> BinaryIO:
    if not isinstance(source, Path):
        return io.BytesIO(source)
    if source.suffix.lower() in RAW_SUFFIXES:
        raise InputError("camera raw files are not supported; develop it to TIFF first")
    if source.exists() and not source.is_file():
        raise InputError("not a regular file")
    return source.open("rb", buffering=0)


def _identify(head: bytes) -> str:
    signatures = _IMAGE_SIGNATURES | _FOREIGN_SIGNATURES | VIDEO_SIGNATURES
    kind = next((name for name, pattern in signatures.items() if re.match(pattern, head, re.DOTALL)), None)
    if kind is None:
        raise InputError(f"not a {', '.join(_IMAGE_SIGNATURES)} or video file" if head else "the file is empty")
    if kind in _FOREIGN_SIGNATURES:
        raise InputError(f"{kind} is not supported; convert it to PNG or JPEG first")
    return kind


def explained(kind: str, detail: str) -> Exception:
    first_line = detail.partition("\n")[0].strip()
    if re.search("out of memory --|Insufficient memory", detail):  # In libvips's words, and in libjpeg's.
        return MemoryError(first_line)
    if _UNSUPPORTED.search(first_line):
        return InputError(f"this kind of {kind} is not supported ({first_line}); convert it to PNG first")
    return InputError(f"the {kind} data is truncated or damaged ({first_line})")
