"""Keeps arrays in one nameless file, and gives them back memory-mapped."""

import contextlib
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from sr_keras.errors import RunError
from sr_keras.files import cache_folder, scratch_file

_ALIGNMENT = 8


class Place(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype


class ScratchArrays:
    """`add` every array, then `view` them. The views stay valid after the `with` block."""

    def __enter__(self) -> Self:
        try:
            self._file = scratch_file()
        except OSError as error:
            raise _cannot_write(error) from None
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(OSError):  # Closing tries a failed write again, which has been reported.
            self._file.close()

    def add(self, array: np.ndarray | None) -> Place | None:
        if array is None:
            return None
        place = Place(self._file.tell(), array.shape, array.dtype)
        try:
            self._file.write(np.ascontiguousarray(array).data)
            self._file.write(bytes(-array.nbytes % _ALIGNMENT))
            self._file.flush()
        except OSError as error:
            raise _cannot_write(error) from None
        return place

    def view(self, place: Place | None) -> Any:
        return None if place is None else np.ndarray(place.shape, place.dtype, self._mapped, place.offset)

    @cached_property
    def _mapped(self) -> np.ndarray:
        return np.memmap(self._file, np.uint8, "r")


def _cannot_write(error: OSError) -> RunError:
    return RunError(
        f"Could not keep the decoded images in {cache_folder('scratch')}: {error.strerror}. "
        "Free some space there, or point SR_KERAS_CACHE at a larger disk."
    )
