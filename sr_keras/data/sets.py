"""What a set's name or folder stands for: ground-truth images, with their low-resolution files if it has any."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sr_keras.data import MAX_SCALE, benchmarks, div2k
from sr_keras.data.layouts import Entry, find_layout
from sr_keras.data.pairs import Pair, read_alone, read_pair
from sr_keras.data.sizes import check_whole
from sr_keras.errors import InputError, UsageError, check_choice

NAMES = ("div2k", *benchmarks.FOLDERS)
SetName = str | os.PathLike[str]


class Example(NamedTuple):
    name: str
    read: Callable[[], Pair]  # Raises `InputError`.


class ImageSet(NamedTuple):
    examples: list[Example]
    other_files: Sequence[Path] = ()
    layout: str = ""  # Which of its folders are used, unless that is all of them.
    has_validation: bool = False  # Whether it has a validation split beside its training split.


def as_list(sets: SetName | Sequence[SetName]) -> list[SetName]:
    return [sets] if isinstance(sets, str | os.PathLike) else list(sets)


def identify(name: SetName) -> str:
    """A folder's absolute path, or a known set's name. A folder wins over a name."""
    if Path(name).is_dir():
        return str(Path(name).resolve())
    if str(name).lower() in NAMES:
        return str(name).lower()
    raise UsageError(f"{name} is neither a folder nor one of {', '.join(NAMES)}.")


def open_set(name: SetName, scale: int, split: str = "train", *, made_by: str | None = None) -> ImageSet:
    """Lists a set without reading it, paired with its own inputs for `scale` if it has any.

    Args:
        split: "train", "validation" or "test", for a set that is divided. The last two stand in for each other.
        made_by: The option, such as "--degradation photo", that makes the inputs from the ground truth.
            A set that has inputs of its own is then refused, since they would be ignored.
    """
    check_whole("scale", scale, 1, MAX_SCALE)
    check_choice("split", split, ("train", "validation", "test"))
    known = identify(name)
    if known in NAMES:
        paths = div2k.fetch(split) if known == "div2k" else benchmarks.fetch(known)
        examples = [Example(path.name, partial(read_alone, path)) for path in paths]
        return ImageSet(examples, has_validation=known == "div2k")

    layout = find_layout(Path(name), None if made_by else scale, split)
    if made_by and layout.has_inputs:
        truth = " ".join(map(str, layout.truth_folders)) or "a folder with only the ground-truth files"
        raise UsageError(
            f"{name} has low-resolution files, which {made_by} would ignore. "
            f"Leave that out to use the pairs, or name {truth} instead."
        )
    examples = [Example(entry.name, partial(_read_entry, entry, scale)) for entry in layout.entries]
    return ImageSet(examples, layout.other_files, layout.description, layout.has_validation)


def _read_entry(entry: Entry, scale: int) -> Pair:
    if entry.lacks_input:
        raise InputError(f"{entry.high_path}: it has no matching low-resolution file")
    return read_pair(entry.low_path, entry.high_path, scale) if entry.low_path else read_alone(entry.high_path)
