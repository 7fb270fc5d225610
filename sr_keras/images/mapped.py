"""Arrays that are mapped from disk. Each page that is read counts as the process's memory until it is released."""

import mmap
from collections.abc import Iterator

import numpy as np

from sr_keras.files import scratch_file, scratch_full

_BAND_BYTES = 2**23


def mapping_of(array: np.ndarray) -> mmap.mmap | None:
    """The file mapping that `array` is a view of. A copy-on-write one does not count: its pages are not on disk."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    if isinstance(array, np.memmap) and array.mode == "c":
        return None
    owner = array.base.obj if isinstance(array.base, memoryview) else array.base
    return owner if isinstance(owner, mmap.mmap) else None


def release(array: np.ndarray) -> None:
    """Gives a mapped array's pages back to the system. Its values stay as they are."""
    if hasattr(mmap, "MADV_DONTNEED") and (mapping := mapping_of(array)) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)


def bands(array: np.ndarray) -> Iterator[np.ndarray]:
    """The array a few rows at a time, releasing them after use."""
    rows = max(_BAND_BYTES // array[0].nbytes, 1)
    for top in range(0, len(array), rows):
        yield array[top : top + rows]
        release(array)


def on_disk(array: np.ndarray) -> np.ndarray:
    """The same values, contiguous and mapped from a scratch file."""
    if array.flags.c_contiguous and mapping_of(array) is not None:
        release(array)
        return array
    with scratch_file(array.nbytes) as file, scratch_full():
        file.writelines(band.tobytes() for band in bands(array))
        file.flush()
        return np.memmap(file, array.dtype, "r", shape=array.shape)


def contiguous(array: np.ndarray) -> np.ndarray:
    """`array` itself if it is contiguous. Otherwise a copy, which is on disk if the array was."""
    return np.ascontiguousarray(array) if mapping_of(array) is None else on_disk(array)
