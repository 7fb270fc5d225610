"""The record inside an output of what it was made from. It lets a rerun tell by content what is done."""

import hashlib
import io
import re
from pathlib import Path
from typing import NamedTuple, Self

PREFIX = b"sr-keras\0"
_DIGITS = 32
_PATTERN = re.compile(PREFIX + rb"source=([0-9a-f]{32}) model=([0-9a-f]{32})")
# Every format's writer puts the stamp this near to one end of the file. In a JPEG it follows EXIF and XMP.
_REACH = 2**17 + 2**10


class Stamp(NamedTuple):
    source: str  # A hash of the input file.
    model: str  # A hash of the model and its options.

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
