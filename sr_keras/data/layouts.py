"""Picks a folder's files for a split and a scale, and pairs them, by their names alone."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sr_keras import images
from sr_keras.data.naming import HIGH, LOW, File, folder_marks, marks_of, where, without_scale
from sr_keras.data.roles import by_role
from sr_keras.errors import InputError

logger = logging.getLogger("sr_keras")

# For each use, the splits that can serve it, best first.
_SPLITS = {"train": ["train"], "validation": ["validation", "test"], "test": ["test", "validation"]}


class Entry(NamedTuple):
    name: str
    high_path: Path
    low_path: Path | None = None
    lacks_input: bool = False  # Its neighbours have low-resolution files, and it has none.


class Layout(NamedTuple):
    entries: list[Entry]
    other_files: list[Path]
    description: str  # Such as "HR with LR_bicubic/X4". Empty for a plain folder.
    truth_folders: list[Path]  # Folders that hold the ground truth and nothing else, if there are any.
    has_inputs: bool
    has_validation: bool


def find_layout(folder: Path, scale: int | None, split: str) -> Layout:
    """The ground truth in `folder` for `split`, paired with its inputs for `scale` if one is given."""
    root, paths, others = _list(folder)
    if not paths:
        raise InputError(f"{folder} holds no images.")
    files = [File(path, marks_of(path.relative_to(root))) for path in paths]
    highs, lows = by_role(files, root)
    splits = {file.marks.split for file in highs}
    highs, lows = _in_split(highs, lows, split, root)
    if scale and lows:
        highs, lows = _at_scale(highs, lows, scale, root)
    partners = _partners(highs, lows, root) if scale and lows else {}

    truth_folders = sorted({root / file.marks.role_folder for file in highs if file.marks.role_folder})
    base = truth_folders[0] if len(truth_folders) == 1 else root
    paired_folders = {file.marks.role_folder for file in highs if file.path in partners}
    entries = []
    for path, marks in highs:
        name = str(path.relative_to(base if path.is_relative_to(base) else root))
        alone = Entry(name, path, lacks_input=marks.role_folder in paired_folders)
        entries += [Entry(name, path, low.path) for low in partners.get(path, [])] or [alone]

    inputs = [low for found in partners.values() for low in found]
    description = where(highs, root) if len(highs) < len(files) else ""
    if inputs:
        description += f" with {where(inputs, root)}"
    others = [path for path in others if path.is_relative_to(base)]
    return Layout(entries, others, description, truth_folders, bool(lows), {"train", "validation"} <= splits)


def _list(folder: Path) -> tuple[Path, list[Path], list[Path]]:
    """The set's root, images and other files. A folder of inputs stands for itself and the ground truth beside it."""
    paths, others = _find_images(folder)
    whole = Path(os.path.abspath(folder))  # noqa: PTH100 - a link's own name is the one that counts.
    inputs = whole.parent if folder_marks(Path(whole.name)).vague else whole  # For LR/X4, that is LR.
    marks = folder_marks(Path(inputs.name))
    if marks.role != LOW or marks.vague or any(marks_of(path.relative_to(folder)).role == HIGH for path in paths):
        return folder, paths, others

    def is_its_truth(sibling: Path) -> bool:
        theirs = folder_marks(Path(sibling.name))
        return sibling.is_dir() and (theirs.role, theirs.place, theirs.split) == (HIGH, marks.place, marks.split)

    siblings = sorted(filter(is_its_truth, inputs.parent.iterdir()))
    if not siblings:
        logger.warning(
            "%s is named as low-resolution, but has no ground truth beside it, so it serves as that.", folder
        )
        return folder, paths, others
    truths = [path for sibling in siblings for path in _find_images(sibling)[0]]
    return inputs.parent, truths + [whole / path.relative_to(folder) for path in paths], []


def _find_images(folder: Path, above: frozenset[Path] = frozenset()) -> tuple[list[Path], list[Path]]:
    """As `images.find_images`, but also through linked folders with names such as HR or train."""
    paths, others = images.find_images(folder)
    above |= {folder.resolve()}
    for parent, children, _ in os.walk(folder):
        children[:] = [name for name in children if not name.startswith(".")]
        for child in (Path(parent, name) for name in children):
            marks = folder_marks(Path(child.name))
            if (marks.role or marks.split) and child.is_symlink() and child.resolve() not in above:
                linked_paths, linked_others = _find_images(child, above)
                paths, others = paths + linked_paths, others + linked_others
    return sorted(set(paths)), sorted(set(others))


def _in_split(highs: list[File], lows: list[File], split: str, root: Path) -> tuple[list[File], list[File]]:
    """A folder is taken whole unless it has at least two of the splits."""
    present = {file.marks.split for file in highs}
    wanted: set[str | None]
    if len(present - {None}) < 2:
        wanted = present
    elif split == "train":
        wanted = {"train", None}
    else:
        wanted = {next(name for name in _SPLITS[split] if name in present)}
    if not wanted & present:
        raise InputError(f"{root} has only validation and test images, in {where(highs, root)}. Name one of those.")
    return [file for file in highs if file.marks.split in wanted], [file for file in lows if file.marks.split in wanted]


def _at_scale(highs: list[File], lows: list[File], scale: int, root: Path) -> tuple[list[File], list[File]]:
    """Leaves out what is meant for other scales."""
    stems = {file.marks.stem for file in highs}

    def scale_of(file: File) -> int | None:
        return file.marks.scale or (None if file.marks.stem in stems else without_scale(file.marks.stem)[1])

    fitting = [file for file in lows if scale_of(file) in (scale, None)]
    if not fitting and not any(file.marks.bicubic for file in lows):  # Bicubic inputs can be made at any scale.
        scales = " or ".join(sorted({str(scale_of(file)) for file in lows}))
        raise InputError(
            f"{root} has no inputs for x{scale} in {where(lows, root)}. "
            f"Pass --scale {scales}, or name a folder with the ground truth alone."
        )
    # Some sets repeat the ground truth for each scale. RealSR keeps it among that scale's inputs, in "2" or "4".
    among_other_scales = {file.path.parent for file in lows} - {file.path.parent for file in fitting}
    own = [file for file in highs if file.marks.scale in (scale, None) and file.path.parent not in among_other_scales]
    return own or highs, fitting


def _partners(highs: Sequence[File], lows: Sequence[File], root: Path) -> dict[Path, list[File]]:
    """Each ground-truth file's inputs. It has several only where they are numbered, as in DIV2K's wild track."""
    exact, loose = defaultdict(list), defaultdict(list)
    for file in highs:
        marks = file.marks
        exact[marks.place, marks.split, marks.stem].append(file)
        loose[marks.place, marks.split, without_scale(marks.stem)[0]].append(file)

    partners: dict[Path, list[File]] = defaultdict(list)
    for low in lows:
        place, split, stem = low.marks.place, low.marks.split, low.marks.stem
        bare = (place, split, without_scale(stem)[0])
        truths = exact.get((place, split, stem)) or exact.get(bare) or loose.get(bare, [])
        # Names are compared in lower case and without their suffixes, so some may need a closer look.
        truths = [file for file in truths if file.path.name == low.path.name] or truths
        if len(truths) > 1:
            raise InputError(
                f"{root} is ambiguous: {truths[0].path} and {truths[1].path} could each be the ground truth of "
                f"{low.path}. Keep one of them there."
            )
        if truths:
            partners[truths[0].path].append(low)
    if not partners:
        raise InputError(
            f"{root} has ground truth such as {highs[0].path} and inputs such as {lows[0].path}, but their names "
            "do not match. Give each input its ground truth's name, or name a folder with the ground truth alone."
        )
    return {path: _of_one_kind(found, root) for path, found in partners.items()}


def _of_one_kind(lows: list[File], root: Path) -> list[File]:
    """Bicubic inputs are the standard ones, so they win over others."""
    lows = [file for file in lows if file.marks.bicubic] or lows
    if len({file.path.parent for file in lows}) > 1:
        raise InputError(
            f"{root} is ambiguous: it has inputs in {where(lows, root)}. Name the one folder of inputs to use."
        )
    return lows
