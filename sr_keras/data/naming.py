"""What the names of a file and its folders say about it: ground truth or input, which split, which scale."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

HIGH, LOW = "high", "low"

_RESOLUTION = r"[ _-]?res(?:olution)?"
_HIGH_WORDS = rf"hr|gt|hq|hi(?:gh)?{_RESOLUTION}|ground[ _-]?truths?"
_LOW_WORDS = rf"lr|lq|low?{_RESOLUTION}"
_ROLE = rf"(?:(?P<high>{_HIGH_WORDS})|(?P<low>{_LOW_WORDS}))"
# These have everyday meanings too, so `roles` believes them only where the other half of the pair is there.
_VAGUE_HIGH = "high|large|targets?|labels?|truths?|sharp|clean|originals?"
_VAGUE_LOW = "low|small|inputs?|blur(?:red|ry)?|noisy|degraded|bicubic|down(?:scaled|sampled|sized)|thumb(?:nail)?s"
_SPLIT = r"(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z]){pattern}(?![a-z])")


_ROLE_WORD, _SPLIT_WORD = _word(_ROLE), _word(_SPLIT)
_VAGUE_WORD, _VAGUE_LOW_WORD = _word(f"(?:{_VAGUE_HIGH}|{_VAGUE_LOW})"), _word(f"(?:{_VAGUE_LOW})")
_FILLER = re.compile(rf"(?:[ _-]+(?:{_VAGUE_HIGH}|{_VAGUE_LOW}|images?|imgs?|data|quality|patches))*")
_SCALE_WORD = re.compile(r"(?<![a-z\d])(?:(?:x|srf[ _]|scale[ _]?)([1-8])|([1-8])x)(?![a-z\d])")
_ROLE_AT_END = re.compile(rf"(?:[ _.-]|(?<=\d)){_ROLE}(?:[_-]?x?(?P<scale>[1-8]))?$")
_ROLE_AT_START = re.compile(rf"^{_ROLE}(?:[ _.-]|(?=\d))")
_SCALE_AT_END = re.compile(r"[_-]?x([1-8])(?:[mdw]\d?)?$")  # DIV2K's mild, difficult and wild files add a letter.


@dataclass(frozen=True)
class Marks:
    """What a path says. A file and its partner agree in `place`, `split` and `stem`."""

    role: str | None = None
    vague: bool = False
    role_folder: Path | None = None  # The folder whose name gave the role; None if the file's own name did.
    split: str | None = None
    scale: int | None = None
    bicubic: bool = False
    place: tuple[str, ...] = ()  # The folders' names, less everything above.
    stem: str = ""


class File(NamedTuple):
    path: Path
    marks: Marks


def marks_of(path: Path) -> Marks:
    """For a file's path within its set. The file's name gives the role where no folder's does so clearly."""
    marks, stem = folder_marks(path.parent), path.stem.lower()
    match = _ROLE_AT_END.search(stem) or _ROLE_AT_START.search(stem)
    if match is None:
        return replace(marks, stem=stem)
    marks = replace(marks, stem=stem[: match.start()] + stem[match.end() :])
    if marks.role and not marks.vague:
        return marks
    scale = match.groupdict().get("scale")
    role = HIGH if match["high"] else LOW
    return replace(marks, role=role, vague=False, role_folder=None, scale=int(scale) if scale else marks.scale)


def without_scale(stem: str) -> tuple[str, int | None]:
    """Splits "0001x4" into "0001" and 4."""
    match = _SCALE_AT_END.search(stem)
    return (stem[: match.start()], int(match[1])) if match else (stem, None)


def where(files: Iterable[File], root: Path) -> str:
    """A few words for the folders that hold `files`, or for how they are named if they lie among their partners."""
    names = set()
    for path, marks in files:
        folder, stem = path.parent.relative_to(root), path.stem.lower()
        ending = path.stem[len(marks.stem) :] if stem.startswith(marks.stem) else ""
        by_name = marks.role_folder is None and (ending or not folder.name)
        names.add((folder / f"*{ending}" if by_name else folder).as_posix())
    listed = sorted(names)
    return ", ".join(listed[:3]) + (f" and {len(listed) - 3} more" if len(listed) > 3 else "")


@lru_cache(maxsize=4096)
def folder_marks(folder: Path) -> Marks:
    """For a folder's path within its set: its parent's marks, and what its own name adds."""
    if not folder.name:
        return Marks()
    marks, name = folder_marks(folder.parent), _spaced(folder.name)

    if split := _SPLIT_WORD.search(name):
        marks, name = replace(marks, split=split.lastgroup), _SPLIT_WORD.sub("", name)
    if scale := _SCALE_WORD.search(name):
        marks, name = replace(marks, scale=int(scale[1] or scale[2])), _SCALE_WORD.sub("", name)
    marks = replace(marks, bicubic=marks.bicubic or "bicubic" in name)
    name = name.strip(" _-")

    # Words after a role, as in LR_unknown, tell how the files were made. Only those before it are a place.
    clear, vague = _ROLE_WORD.search(name), _VAGUE_WORD.search(name)
    inside_clear_role = marks.role is not None and not marks.vague
    if marks.role_folder and marks.role_folder.name == folder.name:
        name = ""  # An archive unzipped into a folder of its own name.
    elif clear and (not inside_clear_role or split or clear.start() == 0):  # Not "LR/Porsche GT".
        marks = replace(marks, role=clear.lastgroup, vague=False, role_folder=folder)
        name = name[: clear.start()]
    elif vague and not inside_clear_role and (scale or _FILLER.fullmatch(name, vague.end())):  # Not "low tide".
        role = LOW if _VAGUE_LOW_WORD.search(name) else HIGH  # "sharp_bicubic" is an input.
        marks = replace(marks, role=role, vague=True, role_folder=folder)
        name = name[: vague.start()]
    elif marks.role and (scale or name in ("bicubic", "unknown")):
        name = ""  # LR/X4_sub
    elif scale and not name:
        marks = replace(marks, role=LOW, vague=True, role_folder=folder)  # X4 beside HR
    name = name.strip(" _-")
    return replace(marks, place=(*marks.place, name)) if name else marks


def _spaced(name: str) -> str:
    """Lower case, with run-together names such as GTmod12, LRbicx4, LR4 and trainHR taken apart."""
    name = name.lower()
    name = re.sub(r"(?<![a-z])(train|val|valid|test)(hr|gt|hq|lr|lq)", r"\1_\2", name)
    name = re.sub(r"(?<![a-z])(hr|gt|hq|lr|lq)(?=mod\d|bi|bd|dn|blur|unknown|x\d)", r"\1_", name)
    name = re.sub(r"(?<![a-z])(bi|bic|bicubic|bd|dn|blur|unknown)(?=x\d)", r"\1_", name)
    name = re.sub(r"(?<![a-z])(lr|lq)([1-8])$", r"\1_x\2", name)
    return re.sub(r"(?<![a-z])bic?(?![a-z])", "bicubic", name)
