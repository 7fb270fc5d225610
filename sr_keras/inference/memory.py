"""Memory budgets, and arrays that move to disk when they do not fit."""

import errno
import math
import re
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sr_keras.errors import UsageError
from sr_keras.files import cache_folder


def budget(size: int | str | None) -> int:
    """Bytes, from a number or a size such as "4G". By default, half of the memory that is free."""
    if size is None:
        import psutil

        container = Path("/sys/fs/cgroup/memory.max")
        limit = container.read_text().strip() if container.exists() else "max"
        return min(psutil.virtual_memory().available, 2**63 if limit == "max" else int(limit)) // 2
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", str(size).strip().upper())
    if not match or not float(match[1]):
        raise UsageError(f"`max_memory` must be a size such as 4G or 512M, got {size!r}.")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def scratch_file(size: int) -> BinaryIO:
    """A nameless file that the system frees however the process ends, after a check that `size` bytes fit."""
    folder = cache_folder("scratch")
    folder.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(folder).free) < size:
        raise OSError(
            errno.ENOSPC,
            f"This image needs {size / 2**30:.1f} GB of scratch space in {folder}, and {free / 2**30:.1f} GB is "
            "free. Raise --max-memory, or point SR_KERAS_CACHE at a larger disk.",
        )
    return tempfile.TemporaryFile(dir=folder)


class Allowance:
    """What is left of a budget."""

    def __init__(self, size: int) -> None:
        self.left = size

    def zeros(self, shape: tuple[int, ...], dtype: np.typing.DTypeLike) -> np.ndarray:
        """A new array: in memory if it takes at most half of what is left, and otherwise mapped from disk."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size <= max(self.left // 2, 2**24):
            self.left -= size
            return np.zeros(shape, dtype)
        with scratch_file(size) as file:
            return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
