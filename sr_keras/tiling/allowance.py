"""Arrays that move to disk when they do not fit the budget."""

import math
import mmap
import threading
import time
import weakref

import numpy as np

from sr_keras.files import scratch_file, scratch_full

_ALWAYS_IN_MEMORY = 2**24
_CHUNK = 2**24


class Allowance:
    """What is left of a budget, in bytes."""

    def __init__(self, size: int) -> None:
        self.left = size

    def empty(self, shape: tuple[int, ...], dtype: np.typing.DTypeLike) -> np.ndarray:
        """A new array of zeros: in memory if it takes at most a third of what is left, and otherwise on disk."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size <= max(self.left // 3, _ALWAYS_IN_MEMORY):
            self.left -= size
            return np.zeros(shape, dtype)
        return np.frombuffer(_mapped_file(size), dtype).reshape(shape)


def _mapped_file(size: int) -> mmap.mmap:
    with scratch_file(size) as file, scratch_full():
        # Writing the file claims its space now. A disk that filled up under a mapping would kill the process.
        zeros = bytes(min(size, _CHUNK))
        for start in range(0, size, _CHUNK):
            file.write(zeros[: size - start])
        file.flush()
        mapping = mmap.mmap(file.fileno(), size)
    if hasattr(mmap, "MADV_DONTNEED"):
        threading.Thread(target=_keep_on_disk, args=(weakref.ref(mapping),), daemon=True).start()
    return mapping


def _keep_on_disk(reference: weakref.ref[mmap.mmap]) -> None:
    """Hands the pages that were touched back to the system, which would otherwise count them as this process's."""
    while (mapping := reference()) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)
        del mapping
        time.sleep(0.1)
