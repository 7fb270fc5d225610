"""Checks and decodes a training set once, into a cache on disk, so that its size is not bounded by memory."""

import logging
import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sr_keras.data.sets import Example, Pair, SetName, open_set
from sr_keras.errors import InputError
from sr_keras.files import cache_folder

logger = logging.getLogger("sr_keras")


def load_pool(sets: Sequence[SetName], side: int, paired_scale: int | None, split: str = "train") -> list[Pair]:
    """Every usable image of at least `side` pixels each way, memory-mapped. The others are named and skipped."""
    examples: list[Example] = []
    for name in sets:
        found = open_set(name, paired_scale, split)
        examples += found.examples
        for path in found.other_files:
            logger.warning("Skipped %s: not an image", path)

    def read(example: Example) -> Pair | None:
        try:
            low, high = example.read()
            if min(high.shape[:2]) >= side:
                return low, high
            height, width, _ = high.shape
            logger.warning("Skipped %s: %dx%d is too small for a patch of %d", example.name, width, height, side)
        except InputError as error:
            logger.warning("Skipped %s", error)
        return None

    folder, workers = cache_folder("scratch"), min(os.cpu_count() or 1, 16)
    folder.mkdir(parents=True, exist_ok=True)
    # The file has no name, so the system frees it however the process ends.
    with tempfile.TemporaryFile(dir=folder) as file, ThreadPoolExecutor(workers) as threads:

        def store(image: np.ndarray | None) -> tuple[slice, tuple[int, ...]] | None:
            if image is None:
                return None
            start = file.tell()
            file.write(np.ascontiguousarray(image).data)
            return slice(start, file.tell()), image.shape

        places = []
        for start in range(0, len(examples), 4 * workers):
            pairs = threads.map(read, examples[start : start + 4 * workers])
            places += [(store(pair[0]), store(pair[1])) for pair in pairs if pair]
        if not places:
            raise InputError(f"No image in {', '.join(map(str, sets))} is readable and at least {side}x{side}.")
        file.flush()
        cache = np.asarray(np.memmap(file, np.uint8, "r"))

    def view(place: tuple[slice, tuple[int, ...]]) -> np.ndarray:
        return cache[place[0]].reshape(place[1])

    return [(view(low) if low else None, view(high)) for low, high in places if high]
