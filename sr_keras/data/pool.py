"""Checks and decodes a training set once, into a cache on disk, so that its size is not bounded by memory."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sr_keras.data.sets import Example, Pair, SetName, open_set
from sr_keras.errors import InputError
from sr_keras.files import scratch_file
from sr_keras.hardware import usable_cores

logger = logging.getLogger("sr_keras")


def usable_pairs(examples: Sequence[Example], side: int) -> Iterator[Pair]:
    """Reads every image of at least `side` pixels each way. The others are named and skipped."""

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

    workers = min(usable_cores(), 16)
    with ThreadPoolExecutor(workers) as threads:
        for start in range(0, len(examples), 4 * workers):
            yield from filter(None, threads.map(read, examples[start : start + 4 * workers]))


def load_pool(sets: Sequence[SetName], side: int, paired_scale: int | None, split: str = "train") -> list[Pair]:
    """The usable images of `sets`, memory-mapped."""
    examples: list[Example] = []
    for name in sets:
        found = open_set(name, paired_scale, split)
        examples += found.examples
        for path in found.other_files:
            logger.warning("Skipped %s: not an image", path)

    with scratch_file() as file:

        def store(image: np.ndarray) -> tuple[slice, tuple[int, ...]]:
            start = file.tell()
            file.write(np.ascontiguousarray(image).data)
            return slice(start, file.tell()), image.shape

        places = [(None if low is None else store(low), store(high)) for low, high in usable_pairs(examples, side)]
        if not places:
            raise InputError(f"No image in {', '.join(map(str, sets))} is readable and at least {side}x{side}.")
        file.flush()
        cache = np.asarray(np.memmap(file, np.uint8, "r"))

    def view(place: tuple[slice, tuple[int, ...]]) -> np.ndarray:
        return cache[place[0]].reshape(place[1])

    return [(view(low) if low else None, view(high)) for low, high in places]
