"""Which output file each input gets. No plan overwrites an input or sends two inputs to one file."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sr_keras.errors import UsageError
from sr_keras.files import check_new, real_path
from sr_keras.images.finding import FORMATS, list_folder
from sr_keras.images.stamp import Stamp

logger = logging.getLogger("sr_keras")
Output = str | os.PathLike[str] | None


class Job(NamedTuple):
    source: Path
    target: Path
    error: OSError | None = None  # Set for a folder or link that could not be looked into.


def folder_output(folder: Path, tag: str) -> Path:
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 - beside a link, not beside what it points to.
    return folder.parent / f"{folder.name}_{tag}"


def plan_jobs(inputs: Sequence[Path], output: Output, tag: str, *, overwrite: bool) -> list[Job]:
    """Raises only for a wrong call. What is wrong with one file is left for its job to report."""
    for path in inputs:
        with suppress(OSError):
            if not path.is_symlink() and not path.exists():
                raise UsageError(f"{path} does not exist.")
    if output is not None and _names_a_file(output):
        return [_single_job(inputs, Path(output), overwrite=overwrite)]

    jobs = []
    for path in inputs:
        if not os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, this never raises.
            jobs.append(Job(path, Path(output or path.parent) / _output_name(path, tag)))
            continue
        root = Path(output) if output else folder_output(path, tag)
        destination = root / real_path(path).name if output and len(inputs) > 1 else root
        jobs += _folder_jobs(path, root, destination, tag)
    return _checked(jobs, overwrite=overwrite)


def _output_name(path: Path, tag: str) -> str:
    # BMP has no room for transparency or metadata, so it becomes a PNG.
    kept = FORMATS.get(path.suffix.lower()) not in (None, "BMP")
    return f"{path.stem}_{tag}{path.suffix}{'' if kept else '.png'}"


def _folder_jobs(folder: Path, root: Path, destination: Path, tag: str) -> list[Job]:
    """`destination` takes this folder's outputs. It is `root`, the whole run's output folder, or lies in it."""
    try:
        listing = list_folder(folder)
    except OSError as error:
        return [Job(folder, destination, error)]
    images, real_root = listing.images, real_path(root)
    if not real_path(folder).is_relative_to(real_root):
        images = [image for image in images if not real_path(image.parent).is_relative_to(real_root)]
    # A folder that holds nothing but outputs was named in order to enlarge them again.
    originals = [image for image in images if Stamp.found_in(image) is None] or images
    earlier = dict.fromkeys(sorted(set(images) - set(originals)), "an earlier output")
    for path, reason in (listing.passed_over | earlier).items():
        logger.warning("Passed over %s: %s", path, reason)
    if not originals and not listing.unreadable:
        raise UsageError(f"{folder} holds no PNG, JPEG, WebP, TIFF or BMP images.")
    jobs = [Job(path, destination / path.parent.relative_to(folder) / _output_name(path, tag)) for path in originals]
    return jobs + [Job(path, destination / path.relative_to(folder), why) for path, why in listing.unreadable.items()]


def _names_a_file(output: str | os.PathLike[str]) -> bool:
    path = Path(output)
    if path.is_dir() or os.fspath(output).endswith(("/", os.sep)):
        return False
    return path.exists() or path.suffix[1:].isalpha()


def _single_job(inputs: Sequence[Path], target: Path, *, overwrite: bool) -> Job:
    if target.suffix.lower() not in FORMATS:
        raise UsageError(f"{target}: an output must end in .png, .jpg, .webp, .tif or .bmp, or in / for a folder.")
    if len(inputs) > 1 or inputs[0].is_dir():
        raise UsageError(f"{target} is one file, and there are several inputs. Name a folder instead.")
    if target.exists() and target.samefile(inputs[0]):
        raise UsageError(f"{target} is the input, which is never overwritten.")
    check_new(target, overwrite=overwrite)
    return Job(inputs[0], target)


def _checked(jobs: list[Job], *, overwrite: bool) -> list[Job]:
    def entry(path: Path) -> Path:
        """One name for each entry in a folder, by whichever links that folder is reached."""
        return real_path(path.parent) / path.name

    by_target: dict[Path, Job] = {}
    for job in jobs:
        first = by_target.setdefault(entry(job.target), job)
        if real_path(first.source) != real_path(job.source):
            raise UsageError(f"{first.source} and {job.source} would both become {job.target}.")
    sources = {real_path(job.source) for job in jobs if not job.error}
    kept = []
    for target, job in by_target.items():
        if overwrite and real_path(target) in sources:
            raise UsageError(f"{job.target} is also an input, which is never overwritten. Choose another -o.")
        if entry(job.source) in by_target and not job.error:
            logger.warning("Passed over %s: it has the name of another input's output", job.source)
        else:
            kept.append(job)
    return kept
