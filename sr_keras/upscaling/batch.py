"""Enlarges files, reading the next and writing the last while the model works."""

import logging
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from sr_keras import forking
from sr_keras.errors import InputError, RunError, UsageError
from sr_keras.files import remove_stale_partials
from sr_keras.images import formats, reading, writing
from sr_keras.images.picture import Picture
from sr_keras.images.stamp import Stamp
from sr_keras.tiling.plan import Progress
from sr_keras.upscaling import contents
from sr_keras.upscaling.naming import Job
from sr_keras.upscaling.upscaler import Upscaler

logger = logging.getLogger("sr_keras")


class Outcome(NamedTuple):
    job: Job
    error: Exception | None = None
    skipped: bool = False


class _Stamped(NamedTuple):
    picture: Picture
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
    waiting_bytes = contents.waiting_bytes(upscaler)
    with ThreadPoolExecutor(2) as threads:
        ahead = {0: threads.submit(_read, jobs[0], upscaler, waiting_bytes)}
        # A model that cannot be used is no fault of any one file. But a lone file's own fault need not wait for it.
        if len(jobs) > 1 or not ahead[0].exception():
            upscaler.prepare()
        pending: list[Future[Outcome]] = []
        image: _Stamped | None
        for index, job in enumerate(jobs):
            if index + 1 < len(jobs):
                ahead[index + 1] = threads.submit(_read, jobs[index + 1], upscaler, waiting_bytes)
            try:
                # One name for both, so that the input is freed as soon as it has been enlarged.
                image = ahead.pop(index).result() or _read(job, upscaler, math.inf)
                if image is None:
                    yield from _finished(pending)
                    _stream(job, upscaler, overwrite, progress)
                    yield Outcome(job)
                    continue
                image = image._replace(
                    picture=contents.enlarge_picture(image.picture, _format(job), upscaler, progress)
                )
            except Exception as error:
                image = None
                yield from _finished(pending)
                yield Outcome(job, _blamed(job, error))
                continue
            yield from _finished(pending)
            pending.append(threads.submit(_write, job, image, upscaler.encoding, overwrite))
            if image.picture.nbytes > waiting_bytes:
                yield from _finished(pending)
            image = None
        yield from _finished(pending)


def _format(job: Job) -> str:
    return formats.format_of(job.target, formats.FORMATS)


def _stamp(job: Job, fingerprint: str) -> Stamp:
    if job.source.exists() and not job.source.is_file():
        raise InputError(f"{job.source}: not a regular file")
    return Stamp.of(job.source, fingerprint)


def _read(job: Job, upscaler: Upscaler, most_bytes: float) -> _Stamped | None:
    """The input, if it is a still image that takes at most `most_bytes`."""
    header = contents.checked_header(job.source, _format(job), upscaler)
    if not header.is_still or header.nbytes > most_bytes:
        return None
    # Hashed first: if the file is replaced in between, a rerun then finds that it has changed.
    stamp = _stamp(job, upscaler.fingerprint)
    return _Stamped(reading.read_first(job.source, header), stamp)


def _stream(job: Job, upscaler: Upscaler, overwrite: bool, progress: Progress) -> None:
    """Reads, enlarges and writes frames or pages in turn."""
    stamp = _stamp(job, upscaler.fingerprint)
    with writing.output_file(job.target, job.source) as file:
        left_out = contents.enlarge_into(file, _format(job), job.source, upscaler, progress, stamp.encode())
        _check_free(job, stamp, overwrite)
    writing.report(job.target, left_out)


def _check_free(job: Job, stamp: Stamp, overwrite: bool) -> None:
    # Another run may have made it meanwhile, or this one, on a disk that takes A.png and a.png for one name.
    if not overwrite and job.target.exists():
        _check_done(job, stamp)


def _write(job: Job, large: _Stamped, encoding: formats.Encoding, overwrite: bool) -> Outcome:
    try:
        _check_free(job, large.stamp, overwrite)
        writing.write(job.target, large.picture, source=job.source, stamp=large.stamp, encoding=encoding)
    except OSError as error:
        return Outcome(job, OSError(f"{job.target} could not be written: {error.strerror or error}"))
    except Exception as error:
        return Outcome(job, _blamed(job, error))
    return Outcome(job)


def _finished(pending: list[Future[Outcome]]) -> Iterator[Outcome]:
    while pending:
        yield pending.pop().result()


def _blamed(job: Job, error: Exception) -> Exception:
    """A new error that names the file. The old one's traceback would keep the file's pixels in memory."""
    if isinstance(error, InputError):
        return InputError(f"{job.source}: {str(error).removeprefix(f'{job.source}: ')}")
    if isinstance(error, OSError):
        elsewhere = f"{error.filename}: " if error.filename and str(error.filename) != str(job.source) else ""
        return OSError(f"{job.source}: {elsewhere}{error.strerror or error}")
    if isinstance(error, MemoryError):
        return RunError(f"{job.source}: out of memory; pass a lower --max-memory")
    if isinstance(error, UsageError):
        return InputError(f"{job.source}: {error}")
    kind = "" if isinstance(error, RunError) else f"{type(error).__name__}: "
    return RunError(f"{job.source}: {kind}{' '.join(str(error).split())}")
