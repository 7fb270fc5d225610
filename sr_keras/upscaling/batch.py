"""Enlarges files, reading the next and writing the last while the model works."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from sr_keras import forking, images
from sr_keras.errors import InputError, RunError, UsageError
from sr_keras.files import remove_stale_partials
from sr_keras.images import mapped
from sr_keras.images.reading import decoded_size
from sr_keras.images.stamp import Stamp
from sr_keras.images.writing import holds_extra_channels
from sr_keras.tiling import memory
from sr_keras.tiling.plan import Progress
from sr_keras.upscaling import naming
from sr_keras.upscaling.naming import Job
from sr_keras.upscaling.upscaler import Upscaler

logger = logging.getLogger("sr_keras")
# An image waits in memory beside the model's work only if it takes at most this share of the budget.
# A decoder or an encoder may need about three times as much again.
_WAITING_SHARE = 1 / 32


class Outcome(NamedTuple):
    job: Job
    error: Exception | None = None
    skipped: bool = False


class _Stamped(NamedTuple):
    picture: images.Picture
    stamp: Stamp


def run_jobs(
    jobs: Sequence[Job], upscaler: Upscaler, *, overwrite: bool, progress: Progress = lambda share: None
) -> Iterator[Outcome]:
    """One outcome for each job. A file that fails does not stop the others. `progress` counts files."""
    forking.guard("libvips")
    fingerprint = upscaler.fingerprint
    for folder in {job.target.parent for job in jobs}:
        remove_stale_partials(folder)
    todo = []
    for job in jobs:
        if outcome := _settled(job, fingerprint, overwrite=overwrite):
            progress(1)
            yield outcome
        else:
            todo.append(job)
    if todo:
        yield from _enlarge_all(todo, upscaler, overwrite, progress)


def _settled(job: Job, fingerprint: str, *, overwrite: bool) -> Outcome | None:
    """The outcome of a job that needs no work: one that is done already, or that cannot be done."""
    if job.error:
        return Outcome(job, _blamed(job, job.error))
    try:
        # This raises if the name is too long, which is better found before the work than after it.
        if not job.target.exists() or overwrite:
            return None
        _check_done(job, _stamp(job, fingerprint))
    except (InputError, OSError) as error:
        return Outcome(job, _blamed(job, error))
    logger.warning("Skipped %s: %s exists", job.source, job.target)
    return Outcome(job, skipped=True)


def _check_done(job: Job, expected: Stamp) -> None:
    """Raises `InputError` unless the output that exists was made from this very input, in the same way."""
    found = Stamp.found_in(job.target)
    if found is None:
        cause = "has no record of being made from it"
    elif found.source != expected.source:
        cause = "was made from another image, or the input has changed since"
    elif found.model != expected.model:
        cause = "was made by another model, or with other options"
    else:
        return
    raise InputError(f"{job.source}: {job.target} exists, but {cause}. Pass --overwrite, or choose another -o.")


def _enlarge_all(jobs: Sequence[Job], upscaler: Upscaler, overwrite: bool, progress: Progress) -> Iterator[Outcome]:
    waiting_bytes = int(memory.budget(upscaler.max_memory) * _WAITING_SHARE)
    fingerprint = upscaler.fingerprint
    with ThreadPoolExecutor(2) as threads:
        ahead = {0: threads.submit(_read_if_small, jobs[0], fingerprint, waiting_bytes)}
        upscaler.prepare()  # A model that cannot be used is no fault of any one file.
        writing: list[Future[Outcome]] = []
        image: _Stamped | None
        for index, job in enumerate(jobs):
            if index + 1 < len(jobs):
                ahead[index + 1] = threads.submit(_read_if_small, jobs[index + 1], fingerprint, waiting_bytes)
            try:
                # One name for both, so that the input is freed as soon as it has been enlarged.
                image = ahead.pop(index).result() or _read(job, fingerprint)
                image = _enlarge(image, job, upscaler, progress, waiting_bytes)
            except Exception as error:
                image = None
                yield from _finished(writing)
                yield Outcome(job, _blamed(job, error))
                continue
            yield from _finished(writing)
            writing.append(threads.submit(_write, job, image, overwrite))
            if image.picture.nbytes > waiting_bytes:
                yield from _finished(writing)
            image = None
        yield from _finished(writing)


def _stamp(job: Job, fingerprint: str) -> Stamp:
    if job.source.exists() and not job.source.is_file():
        raise InputError(f"{job.source}: not a regular file")
    return Stamp.of(job.source, fingerprint)


def _read(job: Job, fingerprint: str) -> _Stamped:
    # Hashed first: if the file is replaced in between, a rerun then finds that it has changed.
    stamp = _stamp(job, fingerprint)
    return _Stamped(images.read(job.source), stamp)


def _read_if_small(job: Job, fingerprint: str, most_bytes: int) -> _Stamped | None:
    try:
        small = decoded_size(job.source) <= most_bytes
    except InputError:
        return None  # Reading it in its turn gives the exact cause.
    return _read(job, fingerprint) if small else None


def _enlarge(small: _Stamped, job: Job, upscaler: Upscaler, progress: Progress, waiting_bytes: int) -> _Stamped:
    """Each extra channel is enlarged as a grey image, and waits on disk if there is no room for them all."""
    picture = small.picture
    images.check_writable(job.target, picture.pixels, upscaler.scale)
    channels = picture.extra_channels if holds_extra_channels(job.target) else ()
    fits = sum(channel.nbytes for channel in channels) * upscaler.scale**2 <= waiting_bytes

    def advance(share: float) -> None:
        progress(share / (len(channels) + 1))

    try:
        enlarged = (upscaler.enlarge(channel, advance) for channel in channels)
        extra_channels = list(enlarged if fits else map(mapped.on_disk, enlarged))
        return _Stamped(picture.enlarged_to(upscaler.enlarge(picture.pixels, advance), extra_channels), small.stamp)
    except InputError as error:
        raise InputError(f"{job.source}: {error}") from None


def _write(job: Job, large: _Stamped, overwrite: bool) -> Outcome:
    try:
        # Another run may have made it meanwhile, or this one, on a disk that takes A.png and a.png for one name.
        if not overwrite and job.target.exists():
            _check_done(job, large.stamp)
        images.write(job.target, large.picture, source=job.source, stamp=large.stamp)
    except OSError as error:
        return Outcome(job, OSError(f"{job.target} could not be written: {error.strerror or error}"))
    except Exception as error:
        return Outcome(job, _blamed(job, error))
    return Outcome(job)


def _finished(writing: list[Future[Outcome]]) -> Iterator[Outcome]:
    while writing:
        yield writing.pop().result()


def _blamed(job: Job, error: Exception) -> Exception:
    """A new error that names the file. The old one's traceback would keep the file's pixels in memory."""
    if isinstance(error, InputError):
        return InputError(str(error))
    if isinstance(error, OSError):
        elsewhere = f"{error.filename}: " if error.filename and str(error.filename) != str(job.source) else ""
        return OSError(f"{job.source}: {elsewhere}{error.strerror or error}")
    if isinstance(error, MemoryError):
        return RunError(f"{job.source}: out of memory; pass a lower --max-memory")
    if isinstance(error, UsageError):
        return InputError(f"{job.source}: {error}")
    kind = "" if isinstance(error, RunError) else f"{type(error).__name__}: "
    return RunError(f"{job.source}: {kind}{' '.join(str(error).split())}")


def upscale_path(path: Path, upscaler: Upscaler, output: naming.Output, *, overwrite: bool) -> Path:
    """The output file or folder. If some files fail, raises after the others are done.

    The error is a `RunError` if the work itself failed on every one of them, and otherwise an `InputError`.
    """
    tag = upscaler.label
    jobs = naming.plan_jobs([path], output, tag, overwrite=overwrite)
    if errors := [outcome.error for outcome in run_jobs(jobs, upscaler, overwrite=overwrite) if outcome.error]:
        kind = RunError if all(isinstance(error, RunError) for error in errors) else InputError
        raise kind("\n".join(map(str, errors)))
    return (Path(output) if output else naming.folder_output(path, tag)) if path.is_dir() else jobs[0].target
