"""Enlarges files, reading the next and writing the last while the model works."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from sr_keras import images
from sr_keras.errors import InputError
from sr_keras.tiling.plan import Progress
from sr_keras.upscaling import naming
from sr_keras.upscaling.naming import Job
from sr_keras.upscaling.upscaler import Upscaler

logger = logging.getLogger("sr_keras")
_OVERLAP_BYTES = 2**26  # A larger result is written before the next is made, to keep within the memory budget.


class Outcome(NamedTuple):
    job: Job
    error: Exception | None = None
    skipped: bool = False


def run_jobs(
    jobs: Sequence[Job], upscaler: Upscaler, *, overwrite: bool, progress: Progress = lambda share: None
) -> Iterator[Outcome]:
    """One outcome for each job. A file that fails does not stop the others. `progress` counts files."""
    todo = []
    for job in jobs:
        if overwrite or not job.target.exists():
            todo.append(job)
            continue
        progress(1)
        if job.source.exists() and job.source.stat().st_mtime > job.target.stat().st_ctime:
            yield Outcome(job, InputError(f"{job.source} has changed since {job.target} was made; pass --overwrite"))
        else:
            logger.warning("Skipped %s: %s exists", job.source, job.target)
            yield Outcome(job, skipped=True)
    if not todo:
        return

    with ThreadPoolExecutor(2) as threads:
        upcoming = threads.submit(images.read, todo[0].source)
        upscaler.runtime()  # A model that cannot be used is no fault of any one file.
        writing: list[tuple[Job, Future]] = []
        for index, job in enumerate(todo, 1):
            reading = upcoming
            if index < len(todo):
                upcoming = threads.submit(images.read, todo[index].source)
            try:
                picture = _enlarge(reading.result(), job, upscaler, progress)
            except (InputError, OSError, MemoryError) as error:
                yield from _written(writing)
                yield Outcome(job, error.with_traceback(None))
                continue
            yield from _written(writing)
            writing.append((job, threads.submit(images.write, job.target, picture)))
            if picture.pixels.nbytes > _OVERLAP_BYTES:
                yield from _written(writing)
            del picture
        yield from _written(writing)


def _enlarge(picture: images.Picture, job: Job, upscaler: Upscaler, progress: Progress) -> images.Picture:
    images.check_writable(job.target, picture.pixels, upscaler.runtime(picture.pixels.dtype).scale)
    try:
        return picture.enlarged_to(upscaler.enlarge(picture.pixels, progress))
    except InputError as error:
        raise InputError(f"{job.source}: {error}") from None


def _written(writing: list[tuple[Job, Future]]) -> Iterator[Outcome]:
    while writing:
        job, future = writing.pop()
        try:
            future.result()
            yield Outcome(job)
        except OSError as error:
            yield Outcome(job, OSError(f"{job.target} could not be written: {error.strerror or error}"))


def upscale_path(path: Path, upscaler: Upscaler, output: naming.Output, *, overwrite: bool) -> Path:
    """The output file or folder. If some files fail, raises `InputError` after the others are done."""
    tag = upscaler.label
    jobs = naming.plan_jobs([path], output, tag, overwrite=overwrite)
    if errors := [str(outcome.error) for outcome in run_jobs(jobs, upscaler, overwrite=overwrite) if outcome.error]:
        raise InputError("\n".join(errors))
    return (Path(output) if output else naming.folder_output(path, tag)) if path.is_dir() else jobs[0].target
