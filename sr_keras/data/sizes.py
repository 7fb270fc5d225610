"""The sizes of patches and batches, and the limits that are checked before any image is read."""

import math
from collections.abc import Sequence
from numbers import Integral

import psutil

from sr_keras.data import MAX_SCALE
from sr_keras.errors import UsageError

_BYTES_PER_PIXEL = 12  # float32 RGB.
_BATCHES_IN_FLIGHT = 4  # At the least: one being made, two waiting, and one in use.


def high_res_side(scales: Sequence[int], patch_size: int) -> int:
    """`patch_size` at the largest scale, rounded up to a size that every scale divides."""
    common = math.lcm(*scales)
    return -(-patch_size * max(scales) // common) * common


def check_whole(name: str, value: int, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= value <= most):
        raise UsageError(f"`{name}` must be a whole number from {least} to {most:,}, got {value!r}.")


def check_sizes(scales: Sequence[int], patch_size: int, batch_size: int | None = None) -> None:
    """Refuses sizes that make no sense, or whose batches could not fit in this machine's memory."""
    for scale in scales:
        check_whole("scale", scale, 1, MAX_SCALE)
    check_whole("patch_size", patch_size, 1, 10_000)
    if batch_size is None:
        return
    check_whole("batch_size", batch_size, 1, 100_000)
    if batch_size < len(scales):
        raise UsageError(f"A batch must hold each of the {len(scales)} scales, got {batch_size} patches.")
    needed = _BATCHES_IN_FLIGHT * int(batch_size) * high_res_side(scales, int(patch_size)) ** 2 * _BYTES_PER_PIXEL
    if needed > (memory := psutil.virtual_memory().total):
        raise UsageError(
            f"A `batch_size` of {batch_size} with a `patch_size` of {patch_size} needs {needed / 2**30:,.0f} GB "
            f"for the patches alone, and this machine has {memory / 2**30:.0f} GB. Lower one of them."
        )
