"""The features of every tile between two stages: in memory while they fit, and on disk beyond that."""

import math
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np

from sr_keras.files import scratch_file, scratch_full


class _Spilled(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype


class Store:
    def __init__(self, room: int) -> None:
        self._room = room
        self._arrays: dict[Hashable, np.ndarray | _Spilled] = {}
        self._file: BinaryIO | None = None
        self._free: dict[int, list[int]] = defaultdict(list)  # Offsets of slots to use again, by size.
        self._end = 0

    def expect(self, size: int) -> None:
        """Checks before the work that the disk has room for the part of `size` bytes that memory has not."""
        if size > self._room:
            scratch_file(size - max(self._room, 0)).close()

    def put(self, key: Hashable, array: np.ndarray) -> None:
        if array.nbytes <= self._room:
            self._room -= array.nbytes
            self._arrays[key] = array
            return
        self._file = self._file or scratch_file(array.nbytes)
        if self._free[array.nbytes]:
            offset = self._free[array.nbytes].pop()
        else:
            offset, self._end = self._end, self._end + array.nbytes
        with scratch_full():
            self._file.seek(offset)
            self._file.write(np.ascontiguousarray(array).view(np.uint8).data)
            self._file.flush()
        self._arrays[key] = _Spilled(offset, array.shape, array.dtype)

    def get(self, key: Hashable) -> np.ndarray:
        """The array. A spilled one is mapped, so only the pages that are read take memory, and only for now.

        Changes to a spilled one never reach the disk, which might be full by now.
        """
        entry = self._arrays[key]
        if isinstance(entry, np.ndarray):
            return entry
        assert self._file is not None
        return np.asarray(np.memmap(self._file, entry.dtype, "c", entry.offset, entry.shape))

    def drop(self, key: Hashable) -> None:
        entry = self._arrays.pop(key)
        if isinstance(entry, np.ndarray):
            self._room += entry.nbytes
        else:
            self._free[math.prod(entry.shape) * entry.dtype.itemsize].append(entry.offset)

    def close(self) -> None:
        self._arrays.clear()
        if self._file:
            with suppress(OSError):  # Closing tries again to write what a full disk refused.
                self._file.close()
