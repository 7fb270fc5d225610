"""Memory budgets, and arrays that move to disk when they do not fit."""

import math
import re
from pathlib import Path

import numpy as np

from sr_keras.errors import UsageError
from sr_keras.files import scratch_file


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
