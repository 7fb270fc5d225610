"""Which output file each input gets. No plan overwrites an input or sends two inputs to one file."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sr_keras.errors import InputError, UsageError
from sr_keras.files import check_new, real_path
from sr_keras.images import formats
from sr_keras.images.finding import list_folder
from sr_keras.images.reading import read_header
from sr_keras.images.stamp import Stamp

logger = logging.getLogger("sr_keras")
Output = str | os.PathLike[str] | None


class Job(NamedTuple):
    source: Path
    target: Path
    error: OSError | None = None  # Set for a folder or link that could not be looked into.


class Naming(NamedTuple):
    tag: str  # The upscaler's label.
    format: str | None = None
    keep_names: bool = False

    def file_name(self, path: Path, *, with_old_suffix: bool = False) -> str:
        stem = path.stem if self.keep_names else f"{path.stem}_{self.tag}"
        name = self.format or _default_format(path)
        if formats.BY_SUFFIX.get(path.suffix.lower()) == name:
            return stem + path.suffix
        # By default a BMP, or a file with a strange suffix, shows in its new name what it was.
        shows_origin = name == "PNG" and not (self.format or self.keep_names or _is_heic(path))
        return stem + (path.suffix if with_old_suffix or shows_origin else "") + formats.FORMATS[name].suffixes[0]

    def folder(self, path: Path, output: Output, *, is_only_input: bool) -> Path:
        """Where the outputs of the folder `path` go."""
        if output:
            return Path(output) if is_only_input else Path(output) / real_path(path).name
        path = Path(os.path.abspath(path))  # noqa: PTH100 - beside a link, not beside what it points to.
        return path.parent / f"{path.name}_{self.tag}"


def _is_heic(path: Path) -> bool:
    return path.suffix.lower() in formats.HEIC_SUFFIXES


def _default_format(path: Path) -> str:
    if _is_heic(path):
        with suppress(InputError):  # Its job will report the cause.
            return read_header(path).default_format
        return "JPEG"
    name = formats.BY_SUFFIX.get(path.suffix.lower())
    if name in (None, "BMP"):
        return "MKV" if path.suffix.lower() in formats.VIDEO_SUFFIXES else "PNG"
    return str(name)


def plan_jobs(inputs: Sequence[Path], output: Output, naming: Naming, *, overwrite: bool) -> list[Job]:
    """Raises only for a wrong call. What is wrong with one file is left for its job to report."""
    for path in inputs:
        with suppress(OSError):
            if not path.is_symlink() and not path.exists():
                raise UsageError(f"{path} does not exist.")
    if output is not None and _names_a_file(output):
        return [_single_job(inputs, Path(output), naming.format, overwrite=overwrite)]

    jobs = []
    for path in inputs:
        if not os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, this never raises.
            jobs.append(Job(path, Path(output or path.parent) / naming.file_name(path)))
            continue
        destination = naming.folder(path, output, is_only_input=len(inputs) == 1)
        jobs += _folder_jobs(path, Path(output or destination), destination, naming)
    return _checked(_told_apart(jobs, naming), overwrite=overwrite)


def _told_apart(jobs: list[Job], naming: Naming) -> list[Job]:
    """Where a.png and a.jpg would both become a.jpg, the one that changes its format keeps its old suffix too."""
    uses = Counter(target for target, _ in {(job.target, job.source.suffix) for job in jobs})
    return [
        job._replace(target=job.target.with_name(naming.file_name(job.source, with_old_suffix=True)))
        if uses[job.target] > 1 and not job.error
        else job
        for job in jobs
    ]


def _folder_jobs(folder: Path, root: Path, destination: Path, naming: Naming) -> list[Job]:
    """`destination` takes this folder's outputs. It is `root`, the whole run's output folder, or lies in it."""
    try:
        listing = list_folder(folder)
    except OSError as error:
        return [Job(folder, destination, error)]
    # A clip takes hours, which is not what someone who names a folder of photos expects.
    images, real_root = listing.images or listing.videos, real_path(root)
    if listing.images:
        listing.passed_over |= dict.fromkeys(listing.videos, "a video among images; name it to enlarge it")
    if not real_path(folder).is_relative_to(real_root):
        images = [image for image in images if not real_path(image.parent).is_relative_to(real_root)]
    # A folder that holds nothing but outputs was named in order to enlarge them again.
    originals = [image for image in images if Stamp.found_in(image) is None] or images
    earlier = dict.fromkeys(sorted(set(images) - set(originals)), "an earlier output")
    for path, reason in (listing.passed_over | earlier).items():
        logger.warning("Passed over %s: %s", path, reason)
    if not originals and not listing.unreadable:
        raise UsageError(f"{folder} holds no images or videos.")
    jobs = [Job(path, destination / path.parent.relative_to(folder) / naming.file_name(path)) for path in originals]
    return jobs + [Job(path, destination / path.relative_to(folder), why) for path, why in listing.unreadable.items()]


def _names_a_file(output: str | os.PathLike[str]) -> bool:
    path = Path(output)
    if path.is_dir() or os.fspath(output).endswith(("/", os.sep)):
        return False
    return path.exists() or path.suffix[1:].isalpha() or path.suffix.lower() in formats.VIDEO_SUFFIXES


def target_format(target: Path, asked: str | None) -> str:
    """The format of an output that the user named, and may also have `asked` for."""
    name = formats.format_of(target, formats.FORMATS)
    if asked not in (None, name):
        raise UsageError(f"{target} is named as {name}, and --format asks for {asked}.")
    return name


def _single_job(inputs: Sequence[Path], target: Path, format: str | None, *, overwrite: bool) -> Job:
    target_format(target, format)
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
        if real_path(target) in (sources if overwrite else {real_path(job.source)}):
            raise UsageError(f"{job.target} is also an input, which is never overwritten. Choose another -o.")
        if entry(job.source) in by_target and not job.error:
            logger.warning("Passed over %s: it has the name of another input's output", job.source)
        else:
            kept.append(job)
    return kept
