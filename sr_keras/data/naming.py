"""What the names of a file and its folders say about it: ground truth or input, which split, which scale."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

HIGH, LOW = "high", "low"

_RESOLUTION = r"[ _-]?res(?:olution)?"
_HIGH_WORDS = rf"hr|gt|hq|hi(?:gh)?{_RESOLUTION}|ground[ _-]?truths?"
_LOW_WORDS = rf"lr|lq|low?{_RESOLUTION}"
_ROLE = rf"(?:(?P<high>{_HIGH_WORDS})|(?P<low>{_LOW_WORDS}))"
# These have everyday meanings too, so `layouts` believes them only where the other half of the pair is there.
_VAGUE_ROLE = (
    r"(?:(?P<high>high|targets?|labels?|truths?|sharp|clean|originals?)"
    r"|(?P<low>low|inputs?|blur(?:red|ry)?|noisy|degraded|bicubic))"
)
_SPLIT = r"(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z]){pattern}(?![a-z])")


_ROLE_WORD, _VAGUE_ROLE_WORD, _SPLIT_WORD = _word(_ROLE), _word(_VAGUE_ROLE), _word(_SPLIT)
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


@lru_cache(maxsize=4096)
def folder_marks(folder: Path) -> Marks:
    if not folder.name:
        return Marks()
    marks, name = folder_marks(folder.parent), _spaced(folder.name)

    if match := _SPLIT_WORD.search(name):
        marks, name = replace(marks, split=match.lastgroup), _SPLIT_WORD.sub("", name)
    scale_match = _SCALE_WORD.search(name)
    if scale_match:
        marks, name = replace(marks, scale=int(scale_match[1] or scale_match[2])), _SCALE_WORD.sub("", name)
    marks = replace(marks, bicubic=marks.bicubic or "bicubic" in name)

    clear, vague = _ROLE_WORD.search(name), _VAGUE_ROLE_WORD.search(name)
    has_clear_role = marks.role is not None and not marks.vague
    if (match := clear or vague) and (clear or not has_clear_role):
        repeated = marks.role_folder is not None and marks.role_folder.name == folder.name  # Unzipped into itself.
        marks = replace(marks, role=match.lastgroup, vague=not clear, role_folder=folder)
        # Words after the role, as in LR_unknown, tell how the files were made, not which pictures they show.
        name = "" if repeated else name[: match.start()]
    elif scale_match and marks.role:
        name = ""  # LR/X4_sub
    elif marks.role == LOW and name in ("bicubic", "unknown"):
        name = ""
    elif scale_match and not name.strip(" _-"):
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
