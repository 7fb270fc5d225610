"""Checks and decodes training sets once, into a cache on disk, so that their size is not bounded by memory."""

import hashlib
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sr_keras.data import DEGRADATIONS
from sr_keras.data.pairs import Pair
from sr_keras.data.scratch import ScratchArrays
from sr_keras.data.sets import Example, SetName, as_list, open_set
from sr_keras.data.sizes import check_sizes, high_res_side
from sr_keras.errors import InputError, UsageError, check_choice
from sr_keras.hardware import usable_cores

logger = logging.getLogger("sr_keras")

_HELD_OUT_EVERY, _MOST_HELD_OUT, _FEWEST_TO_HOLD_OUT = 50, 16, 10


class Member(NamedTuple):
    pair: Pair
    digest: bytes


@dataclass(frozen=True)
class Pool:
    """Decoded images to draw patches from."""

    members: Sequence[Member]
    degradation: str
    layouts: Sequence[str] = ()
    sets_with_validation: Sequence[SetName] = ()

    def __len__(self) -> int:
        return len(self.members)

    @property
    def pairs(self) -> list[Pair]:
        return [member.pair for member in self.members]

    @property
    def pixels(self) -> int:
        return sum(pair.pixels for pair in self.pairs)

    @property
    def digest(self) -> str:
        """Changes with any pixel, or with the images' order. Moving or re-encoding the files leaves it alone."""
        return hashlib.sha256(b"".join(member.digest for member in self.members)).hexdigest()[:16]

    @property
    def description(self) -> str:
        """Such as "800 pairs, 2264.1 megapixels, 8-bit RGB; input: the set's LR files; layout: HR with LR/X4"."""
        pairs = self.pairs
        paired = sum(pair.low_res is not None for pair in pairs)
        counts = [f"{n} {noun}{'s' * (n > 1)}" for n, noun in ((paired, "pair"), (len(pairs) - paired, "image")) if n]
        kinds = {f"{16 if pair.is_deep else 8}-bit {'grey' if pair.is_grey else 'RGB'}" for pair in pairs}
        inputs = {pair.describe_input(f"{self.degradation} degradation") for pair in pairs}
        parts = [
            f"{' and '.join(counts)}, {self.pixels / 1e6:.1f} megapixels, {' and '.join(sorted(kinds))}",
            f"input: {' and '.join(sorted(inputs))}",
        ]
        if self.layouts:
            parts.append(f"layout: {' + '.join(self.layouts)}")
        return "; ".join(parts)

    def hold_out(self) -> tuple["Pool", "Pool"]:
        """The images to train on, and one in 50 (at most 16) to validate on."""
        if len(self) < _FEWEST_TO_HOLD_OUT:
            logger.warning("There are too few images to hold any out, so validation uses the training images.")
            return self, self
        stride = max(_HELD_OUT_EVERY, math.ceil(len(self) / _MOST_HELD_OUT))
        kept = [member for index, member in enumerate(self.members) if index % stride]
        return replace(self, members=kept), replace(self, members=self.members[::stride])


def load_pools(
    data: SetName | Sequence[SetName],
    val: SetName | None,
    scales: Sequence[int],
    patch_size: int,
    degradation: str = "bicubic",
) -> tuple[Pool, Pool]:
    """Training and validation images. The latter are `val`, or the sets' own validation splits, or held out."""
    pool = load_pool(data, scales, patch_size, degradation)
    if validation_sets := [val] if val else pool.sets_with_validation:
        return pool, load_pool(validation_sets, scales, patch_size, degradation, "validation")
    return pool.hold_out()


def load_pool(
    data: SetName | Sequence[SetName],
    scales: Sequence[int],
    patch_size: int,
    degradation: str = "bicubic",
    split: str = "train",
) -> Pool:
    """The images of `data` that are readable and large enough for a patch, memory-mapped."""
    check_choice("degradation", degradation, DEGRADATIONS)
    check_sizes(scales, patch_size)
    if not (names := as_list(data)):
        raise UsageError("`data` must name at least one set.")
    made_by = None
    if degradation != "bicubic":
        made_by = f"--degradation {degradation}"
    elif len(scales) > 1:
        made_by = "a second --scale"
    sets = [(name, open_set(name, scales[0], split, made_by=made_by)) for name in names]

    side = high_res_side(scales, patch_size)
    members: list[Member] = []
    skipped: list[str] = []
    for _, found in sets:
        members += _store(_decode(found.examples, side, skipped))
        skipped += [f"{path}: not an image" for path in found.other_files]
    if not members:
        listed = ", ".join(map(str, names))
        raise InputError(f"No image in {listed} is usable and at least {side}x{side}. The first is {skipped[0]}.")
    _name_skipped(skipped)
    layouts = [f"{found.layout} in {Path(name).resolve().name}" for name, found in sets if found.layout]
    return Pool(members, degradation, layouts, [name for name, found in sets if found.has_validation])


def usable_pairs(examples: Sequence[Example], side: int) -> Iterator[Pair]:
    """Reads every image of at least `side` pixels each way. The others are named and skipped."""
    skipped: list[str] = []
    yield from (member.pair for member in _decode(examples, side, skipped))
    _name_skipped(skipped)


def _name_skipped(skipped: Iterable[str]) -> None:
    for file_and_cause in skipped:
        logger.warning("Skipped %s", file_and_cause)


def _store(decoded: Iterable[Member]) -> list[Member]:
    """Moves one set's pixels to the disk."""
    with ScratchArrays() as scratch:
        places = [
            (scratch.add(pair.low_res), scratch.add(pair.high_res), pair.levels, pair.same_size, digest)
            for pair, digest in decoded
        ]
        members = [
            Member(Pair(scratch.view(low), scratch.view(high), levels, same_size), digest)
            for low, high, levels, same_size, digest in places
        ]
    if all(member.pair.is_grey for member in members):
        return members
    # A grey photo in a colour set is just a photo, and may get colour noise like the others.
    return [Member(pair.in_colour(), digest) for pair, digest in members]


def _decode(examples: Sequence[Example], side: int, skipped: list[str]) -> Iterator[Member]:
    """The usable images, in order. Adds the others, each with its cause, to `skipped`."""

    def read(example: Example) -> Member | str:
        try:
            pair = example.read()
        except InputError as error:
            return str(error)
        height, width, _ = pair.high_res.shape
        if min(height, width) < side:
            return f"{example.name}: {width}x{height} is too small for a patch of {side}"
        return Member(pair, _digest([pair.low_res, pair.high_res]))

    workers = min(usable_cores(), 16)
    with ThreadPoolExecutor(workers) as threads:
        for start in range(0, len(examples), 4 * workers):
            for result in threads.map(read, examples[start : start + 4 * workers]):
                if isinstance(result, Member):
                    yield result
                else:
                    skipped.append(result)


def _digest(arrays: Iterable[np.ndarray | None]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.digest()
