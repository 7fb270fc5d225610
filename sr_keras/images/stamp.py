"""The record inside an output of what it was made from. It lets a rerun tell by content what is done."""

import hashlib
import io
import re
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from sr_keras.images import webp

PREFIX = b"sr-keras\0"
_DIGITS = 32
_PATTERN = re.compile(PREFIX + rb"source=([0-9a-f]{32}) model=([0-9a-f]{32})")
# Every format's writer puts the stamp this near to one end of the file. In a JPEG it follows EXIF and XMP.
_REACH = 2**17 + 2**10


class Stamp(NamedTuple):
    source: str  # A hash of the input file.
    model: str  # A hash of the model and the options.

    @classmethod
    def of(cls, source: Path, fingerprint: str) -> Self:
        with source.open("rb") as file:
            content = hashlib.file_digest(file, "sha256")
        return cls(content.hexdigest()[:_DIGITS], hashlib.sha256(fingerprint.encode()).hexdigest()[:_DIGITS])

    @classmethod
    def found_in(cls, path: Path) -> Self | None:
        """The stamp of an earlier output. None for any other file, and for one that cannot be read."""
        try:
            if not path.is_file():
                return None
            with path.open("rb") as file:
                head = file.read(_REACH)
                file.seek(max(file.seek(0, io.SEEK_END) - _REACH, 0))
                match = _PATTERN.search(head) or _PATTERN.search(file.read())
        except OSError:
            return None
        return cls(match[1].decode(), match[2].decode()) if match else None

    def encode(self) -> bytes:
        return PREFIX + f"source={self.source} model={self.model}".encode()


def append(file: BinaryIO, format: str, record: bytes) -> None:
    """Adds an encoded stamp to the end of a finished file, as a part that its format lets readers skip."""
    if not record:
        return
    file.seek(0, io.SEEK_END)
    if format == "WebP":
        webp.append_chunk(file, b"srks", record)
    elif format == "GIF":
        file.seek(-1, io.SEEK_END)  # An application extension goes before the trailer.
        file.write(b"!\xff\x0bSR-KERAS1.0" + bytes([len(record)]) + record + b"\0;")
    elif format in ("MKV", "WebM"):
        file.write(b"\xec" + bytes([0x80 | len(record)]) + record)  # A void element.
    elif format in ("TIFF", "BMP"):
        file.write(record)  # Nothing points to it. libtiff would warn of an unknown tag, and editors would copy it.
    else:
        file.write((len(record) + 8).to_bytes(4) + b"free" + record)  # A box of AVIF, MP4 or MOV.
