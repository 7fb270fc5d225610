"""Decides which of a folder's files are ground truth and which are inputs, and when names only look that way."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sr_keras.data.naming import HIGH, LOW, File, folder_marks, where, without_scale
from sr_keras.errors import InputError


def by_role(files: Sequence[File], root: Path) -> tuple[list[File], list[File]]:
    """The ground truth and the inputs. Where some files are marked as ground truth, unmarked ones are left out."""
    highs, lows = _marked(files, HIGH), _marked(files, LOW)
    in_clear_folders = [file for file in lows if file.marks.role_folder and not file.marks.vague]
    is_clear = bool(highs and lows) and not (highs[0].marks.vague or lows[0].marks.vague)
    partnered = _with_names_of(highs, lows)

    if highs and in_clear_folders and (is_clear or partnered):
        return highs, lows
    if (is_clear or partnered) and not _are_a_few_among_many(highs + lows, files):
        return highs, lows
    if not in_clear_folders and any(map(_is_in_a_truth_folder, highs)):
        at_the_top = any(str(file.marks.role_folder).lower() in ("hr", "gt") for file in highs)
        if at_the_top or not _are_a_few_among_many(highs, files):
            return [file for file in highs if file.marks.role_folder], []

    # No ground truth is marked, so all of it is, unless that would take in smaller copies.
    unmarked = [file for file in files if file.marks.role is None]
    copies = [file for file in _with_names_of(unmarked, lows) if file.marks.role_folder]
    if suspects := in_clear_folders or (copies if 2 * len(copies) > len(lows) else []):
        raise InputError(
            f"{root} has low-resolution files in {where(suspects, root)}, but no ground truth for them "
            "in a folder named HR or GT. Rename the folders, or name the one that holds the ground truth."
        )
    left_out = set(partnered)
    plain = [File(file.path, replace(file.marks, role_folder=None)) for file in files if file not in left_out]
    return _side_by_side(plain)


def _marked(files: Sequence[File], role: str) -> list[File]:
    """Those clearly marked with `role`, or failing that, vaguely."""
    marked = [file for file in files if file.marks.role == role]
    return [file for file in marked if not file.marks.vague] or marked


def _bare_stem(file: File) -> str:
    return without_scale(file.marks.stem)[0]


def _with_names_of(others: Sequence[File], files: Sequence[File]) -> list[File]:
    stems = set(map(_bare_stem, others))
    return [file for file in files if _bare_stem(file) in stems]


def _are_a_few_among_many(marked: Sequence[File], files: Sequence[File]) -> bool:
    """Whether most files show other pictures. Then this is a photo collection, where a few names happen to fit."""
    stems = set(map(_bare_stem, marked))
    # A method's results, such as "baby_srcnn" for "baby", show the same pictures.
    others = [file for file in files if not stems & {_bare_stem(file), file.marks.stem.rpartition("_")[0]}]
    return len(others) > len(marked)


def _is_in_a_truth_folder(file: File) -> bool:
    """HR and DIV2K_train_HR mean ground truth even with no inputs beside them. "Porsche GT" does not."""
    if file.marks.role_folder is None or file.marks.vague:
        return False
    own = folder_marks(Path(file.marks.role_folder.name))
    return own.split is not None or not own.place


def _side_by_side(files: list[File]) -> tuple[list[File], list[File]]:
    """Finds inputs such as a_LR.png or ax4.png beside a.png, if that is how most of the folder is named."""
    stems = {(path.parent, path.stem.lower()) for path, _ in files}

    def is_input(file: File) -> bool:
        bare = _bare_stem(file)
        return file.marks.role != HIGH and bare != file.path.stem.lower() and (file.path.parent, bare) in stems

    lows = list(filter(is_input, files))
    if 3 * len(lows) < len(files):
        return files, []
    return [file for file in files if not is_input(file)], lows
