"""What a set's name or folder stands for: ground-truth images, with their low-resolution files if it has any."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sr_keras import images
from sr_keras.data import benchmarks, div2k
from sr_keras.errors import InputError, UsageError
from sr_keras.resize import crop_to_multiple

NAMES = ("div2k", *benchmarks.FOLDERS)
SetName = str | os.PathLike[str]
Pair = tuple[np.ndarray | None, np.ndarray]


class Example(NamedTuple):
    name: str
    read: Callable[[], Pair]  # 8-bit RGB (low or None, high). Raises `InputError`.


class ImageSet(NamedTuple):
    examples: list[Example]
    other_files: Sequence[Path] = ()
    paired: bool = False


def as_list(sets: SetName | Sequence[SetName]) -> list[SetName]:
    return [sets] if isinstance(sets, str | os.PathLike) else list(sets)


def identify(name: SetName) -> str:
    """A folder's absolute path, or a known set's name. A folder wins over a name."""
    if Path(name).is_dir():
        return str(Path(name).resolve())
    if str(name).lower() in NAMES:
        return str(name).lower()
    raise UsageError(f"{name} is neither a folder nor one of {', '.join(NAMES)}.")


def open_set(name: SetName, scale: int | None, split: str = "train") -> ImageSet:
    """Lists a set without reading it. With `scale`, it is paired with its files for that scale, if any."""
    known = identify(name)
    if known == "div2k":
        records = div2k.records(split)
        indices = range(len(records))
        return ImageSet([Example(f"div2k {split} {i}", partial(_read_record, records, i)) for i in indices])
    if known in benchmarks.FOLDERS:
        return ImageSet([Example(path.name, partial(_read_alone, path)) for path in benchmarks.fetch(known)])

    folder = Path(name)
    high_folder = _subfolder(folder, "HR") or folder
    paths, others = images.find_images(high_folder)
    if not paths:
        raise InputError(f"{high_folder} holds no PNG, JPEG, WebP, TIFF or BMP images.")
    names = [str(path.relative_to(high_folder)) for path in paths]
    low_folder = scale and high_folder != folder and _low_folder(folder, scale)
    if not (scale and low_folder):
        return ImageSet([Example(n, partial(_read_alone, p)) for n, p in zip(names, paths, strict=True)], others)

    lows = {str(path.relative_to(low_folder).with_suffix("")): path for path in images.find_images(low_folder)[0]}
    examples = []
    for label, path in zip(names, paths, strict=True):
        stem = str(Path(label).with_suffix(""))
        low = next((lows[s] for s in (f"{stem}x{scale}", f"{stem}_x{scale}", stem) if s in lows), None)
        examples.append(Example(label, partial(_read_pair, low or low_folder, path, scale)))
    return ImageSet(examples, others, paired=True)


def _subfolder(folder: Path | None, name: str) -> Path | None:
    children = sorted(folder.iterdir()) if folder else []
    return next((child for child in children if child.name.lower() == name.lower() and child.is_dir()), None)


def _low_folder(folder: Path, scale: int) -> Path | None:
    plain = _subfolder(folder, "LR")
    return _subfolder(_subfolder(folder, "LR_bicubic"), f"X{scale}") or _subfolder(plain, f"X{scale}") or plain


def _read_record(records: Sequence[dict[str, np.ndarray]], index: int) -> Pair:
    return None, records[index]["hr"]


def _read_alone(path: Path) -> Pair:
    return None, images.as_rgb8(images.read(path).pixels)


def _read_pair(low_path: Path, high_path: Path, scale: int) -> Pair:
    if low_path.is_dir():
        raise InputError(f"{high_path}: {low_path} has no matching low-resolution file")
    low, high = _read_alone(low_path)[1], _read_alone(high_path)[1]
    height, width = high.shape[:2]
    if low.shape[:2] != (height // scale, width // scale):
        raise InputError(
            f"{high_path} ({width}x{height}) and {low_path} ({low.shape[1]}x{low.shape[0]}) "
            f"are a mismatched pair at x{scale}"
        )
    return low, crop_to_multiple(high, scale)
