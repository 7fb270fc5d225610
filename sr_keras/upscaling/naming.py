"""Which output file each input gets. No plan overwrites an input or sends two inputs to one file."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sr_keras.errors import UsageError
from sr_keras.files import check_new
from sr_keras.images.finding import FORMATS, find_images

logger = logging.getLogger("sr_keras")
Output = str | os.PathLike[str] | None


class Job(NamedTuple):
    source: Path
    target: Path


def folder_output(folder: Path, tag: str) -> Path:
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 - beside a link, not beside what it points to.
    return folder.parent / f"{folder.name}_{tag}"


def plan_jobs(inputs: Sequence[Path], output: Output, tag: str, *, overwrite: bool) -> list[Job]:
    for path in inputs:
        if not path.exists():
            raise UsageError(f"{path} does not exist.")
    if output is not None and _names_a_file(output):
        return [_single_job(inputs, Path(output), overwrite=overwrite)]

    def named(path: Path) -> str:
        # BMP has no room for transparency or metadata, so it becomes a PNG.
        kept = FORMATS.get(path.suffix.lower()) not in (None, "BMP")
        return f"{path.stem}_{tag}{path.suffix}{'' if kept else '.png'}"

    jobs = []
    for path in inputs:
        if not path.is_dir():
            jobs.append(Job(path, Path(output or path.parent) / named(path)))
            continue
        root = Path(output) if output else folder_output(path, tag)
        images, others = find_images(path)
        if root.resolve() != path.resolve() and root.resolve().is_relative_to(path.resolve()):
            images = [image for image in images if not image.resolve().is_relative_to(root.resolve())]
        for other in others:
            logger.warning("Passed over %s: not an image", other)
        if not images:
            raise UsageError(f"{path} holds no PNG, JPEG, WebP, TIFF or BMP images.")
        root = root / path.resolve().name if output and len(inputs) > 1 else root
        jobs += [Job(image, root / image.parent.relative_to(path) / named(image)) for image in images]
    return _checked(jobs, overwrite=overwrite)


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
    by_target: dict[Path, Job] = {}
    for job in jobs:
        first = by_target.setdefault(job.target.parent.resolve() / job.target.name, job)
        if first.source.resolve() != job.source.resolve():
            raise UsageError(f"{first.source} and {job.source} would both become {job.target}.")
    sources = {job.source.resolve() for job in jobs}
    for target, job in by_target.items():
        if overwrite and target.resolve() in sources:
            raise UsageError(f"{job.target} is also an input, which is never overwritten. Choose another -o.")
    # An earlier run's outputs may lie among the inputs; they are not enlarged again.
    return [job for job in by_target.values() if job.source.parent.resolve() / job.source.name not in by_target]
