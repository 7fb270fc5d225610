"""Tells apart the kinds of input that Python callers pass. Each comes back as the same kind."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sr_keras.errors import InputError, RunError, UsageError
from sr_keras.files import real_path
from sr_keras.images.reading import check_size
from sr_keras.tiling.plan import Progress
from sr_keras.upscaling import batch, contents, naming
from sr_keras.upscaling.arrays import enlarge_array
from sr_keras.upscaling.progress import part
from sr_keras.upscaling.results import FolderResult
from sr_keras.upscaling.upscaler import Upscaler


class Destination(NamedTuple):
    output: naming.Output
    overwrite: bool
    keep_names: bool


def enlarge_any(image: Any, upscaler: Upscaler, destination: Destination, progress: Progress) -> Any:
    if isinstance(image, str | os.PathLike):
        return _enlarge_paths([Path(image)], upscaler, destination, progress, as_list=False)
    if isinstance(image, list | tuple):
        if image and all(isinstance(each, str | os.PathLike) for each in image):
            return _enlarge_paths(list(map(Path, image)), upscaler, destination, progress, as_list=True)
        return [enlarge_any(each, upscaler, destination, part(progress, 1 / len(image))) for each in image]
    if destination.output is not None:
        raise UsageError("`output` is for files and folders; arrays, PIL images and bytes are returned, not written.")
    if isinstance(image, bytes | bytearray | memoryview) or hasattr(image, "read"):
        return contents.enlarge_bytes(_content(image), upscaler, progress)

    enlarge = partial(upscaler.enlarge, progress=progress)
    if hasattr(image, "getbands"):
        from sr_keras.images.pillow import from_pillow, to_pillow

        check_size(image.width, image.height, upscaler.max_pixels)  # Pillow has not decoded it yet.
        return to_pillow(enlarge_array(from_pillow(image), enlarge, None), image, upscaler.encoding)
    array = np.asarray(image)
    if array.ndim == 4 and array.size:
        return _enlarge_batch(array, upscaler, part(progress, 1 / len(array)))
    return enlarge_array(array, enlarge, upscaler.max_value)


def _content(image: Any) -> bytes:
    try:
        return bytes(image.read() if hasattr(image, "read") else image)
    except (TypeError, UnicodeDecodeError):
        raise UsageError('A file object must be binary: open it with "rb".') from None


def _enlarge_batch(batch: np.ndarray, upscaler: Upscaler, progress: Progress) -> np.ndarray:
    """Each image is enlarged just as it would be alone."""
    upscaler.output_size(batch.shape[1], batch.shape[2], frames=len(batch))
    enlarge = partial(upscaler.enlarge, progress=progress)
    results = (enlarge_array(array, enlarge, upscaler.max_value) for array in batch)
    first = next(results)
    large = np.empty((len(batch), *first.shape), first.dtype)
    large[0] = first
    for index, result in enumerate(results, 1):
        large[index] = result
    return large


def _enlarge_paths(
    paths: Sequence[Path], upscaler: Upscaler, destination: Destination, progress: Progress, *, as_list: bool
) -> Path | list[Path]:
    """Each one's output file or folder. If some files fail, raises after the others are done.

    The error is a `RunError` if the work itself failed on every one of them, and otherwise an `InputError`.
    Its `result` is what would have been returned, with None for each named file that failed.
    """
    output, overwrite, keep_names = destination
    names = naming.Naming(upscaler.label, upscaler.encoding.format, keep_names)
    jobs = naming.plan_jobs(paths, output, names, overwrite=overwrite)
    outcomes = list(batch.run_jobs(jobs, upscaler, overwrite=overwrite, progress=part(progress, 1 / max(len(jobs), 1))))
    targets = {real_path(outcome.job.source): outcome.job.target for outcome in outcomes if not outcome.error}

    def result_of(path: Path) -> Any:
        if not os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, this never raises.
            return targets.get(real_path(path))
        own = [outcome for outcome in outcomes if outcome.job.source.is_relative_to(path)]
        return FolderResult.of(names.folder(path, output, is_only_input=len(paths) == 1), own)

    result = list(map(result_of, paths)) if as_list else result_of(paths[0])
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        kind = RunError if all(isinstance(error, RunError) for error in errors) else InputError
        error = kind("\n".join(map(str, errors)))
        vars(error)["result"] = result
        raise error
    return result
