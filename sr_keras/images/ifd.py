"""Image file directories (IFDs): the tables of tags in TIFF files and EXIF blocks.

Values are copied byte for byte. Pillow's directories guess types again and turn accented text into "?".
"""

import io
import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np

BYTE, ASCII, SHORT, LONG, UNDEFINED, DOUBLE, LONG8 = 1, 2, 3, 4, 7, 12, 16
EXIF, GPS, INTEROPERABILITY = 34665, 34853, 40965  # The tags that point to further directories.

_DTYPES = {1: "u1", 2: "u1", 3: "u2", 4: "u4", 5: "u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4", 10: "i4"}
_DTYPES |= {11: "f4", 12: "f8", 13: "u4", 16: "u8", 17: "i8", 18: "u8"}
_RATIONALS = (5, 10)  # Each value of these types is two numbers.
_DEEPEST = 2  # The first directory points to EXIF's, and that to the interoperability directory.


class Tag(NamedTuple):
    type: int
    data: bytes  # Little-endian, whatever the file's order.

    @property
    def values(self) -> np.ndarray:
        return np.frombuffer(self.data, "<" + _DTYPES[self.type])


Directory: TypeAlias = dict[int, "Tag | Directory"]


def tag(field_type: int, values: Sequence[float] | np.ndarray) -> Tag:
    return Tag(field_type, np.asarray(values, "<" + _DTYPES[field_type]).tobytes())


def numbers(directory: Directory, code: int) -> list:
    """A tag's values, or none if it is absent."""
    entry = directory.get(code)
    return entry.values.tolist() if isinstance(entry, Tag) else []


def data(directory: Directory, code: int) -> bytes:
    entry = directory.get(code)
    return entry.data if isinstance(entry, Tag) else b""


class Reader:
    """Reads a TIFF, BigTIFF or EXIF block. Raises `ValueError` where the first directory cannot be read."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, file.seek(0, io.SEEK_END)
        self._order = ">" if self._bytes(0, 2) == b"MM" else "<"
        self.big = self._unpack("H", 2) == (43,)
        self._word = "Q" if self.big else "I"
        self.unreadable: list[int] = []  # The tags that were passed over because they point outside the file.
        self.cut_short = False  # Whether `directories` ended at one that could not be read.

    def directories(self) -> Iterator[Directory]:
        """One for each page, thumbnail or overview."""
        (offset,) = self._unpack(self._word, 8 if self.big else 4)
        seen: set[int] = set()
        while not seen or (offset and offset not in seen):
            seen.add(offset)
            try:
                directory, offset = self._directory(offset, depth=0)
            except ValueError:
                if len(seen) == 1:
                    raise
                self.cut_short = True
                return
            yield directory

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > self._size:
            raise ValueError("its tags point past the end of the file")
        self._file.seek(offset)
        return self._file.read(size)

    def _unpack(self, layout: str, offset: int) -> tuple:
        return struct.unpack(self._order + layout, self._bytes(offset, struct.calcsize(self._order + layout)))

    def _directory(self, offset: int, depth: int) -> tuple[Directory, int]:
        """The directory at `offset`, and the offset of the next."""
        (count,) = self._unpack("Q" if self.big else "H", offset)
        start, entry_size = (offset + 8, 20) if self.big else (offset + 2, 12)
        end = start + count * entry_size
        directory: Directory = {}
        for position in range(start, end, entry_size):
            code, field_type, length = self._unpack("HH" + self._word, position)
            try:
                entry = self._tag(field_type, length, position + (12 if self.big else 8))
                if code not in (EXIF, GPS, INTEROPERABILITY):
                    directory[code] = entry
                elif depth < _DEEPEST:
                    directory[code] = self._directory(abs(int(entry.values[0])), depth + 1)[0]
            except (ValueError, LookupError):
                self.unreadable.append(code)
        has_next = end + struct.calcsize(self._word) <= self._size
        return directory, self._unpack(self._word, end)[0] if has_next else 0

    def _tag(self, field_type: int, length: int, position: int) -> Tag:
        dtype = np.dtype(self._order + _DTYPES[field_type])
        size = length * dtype.itemsize * (2 if field_type in _RATIONALS else 1)
        if size > struct.calcsize(self._word):
            (position,) = self._unpack(self._word, position)
        return tag(field_type, np.frombuffer(self._bytes(position, size), dtype))


def append(file: BinaryIO, directory: Directory, *, big: bool = False, link: int | None = None) -> int:
    """Writes `directory` at the end of a little-endian file, as its last. Returns the `link` for one after it.

    `link` is where its offset goes. By default that is the file's header, so that it becomes the only one.
    """
    word_size = 8 if big else 4
    offset = _write(file, directory, big)
    next_link = file.tell() - word_size
    file.seek(link or word_size)
    file.write(offset.to_bytes(word_size, "little"))
    return next_link


def to_exif(directory: Directory) -> bytes:
    block = io.BytesIO(b"II*\0\0\0\0\0")
    append(block, directory)
    return block.getvalue()


def _write(file: BinaryIO, directory: Directory, big: bool) -> int:
    word, word_size = ("Q", 8) if big else ("I", 4)
    table = struct.pack("<Q" if big else "<H", len(directory))
    for code, entry in sorted(directory.items()):
        if not isinstance(entry, Tag):
            entry = tag(LONG8 if big else LONG, [_write(file, entry, big)])
        length = len(entry.values) // (2 if entry.type in _RATIONALS else 1)
        fits = len(entry.data) <= word_size
        value = entry.data if fits else struct.pack("<" + word, _write_aligned(file, entry.data))
        table += struct.pack(f"<HH{word}{word_size}s", code, entry.type, length, value)
    return _write_aligned(file, table + bytes(word_size))


def _write_aligned(file: BinaryIO, content: bytes) -> int:
    """Appends `content` at an even offset, as TIFF requires, and returns that offset."""
    end = file.seek(0, io.SEEK_END)
    file.write(bytes(end % 2) + content)
    return end + end % 2
