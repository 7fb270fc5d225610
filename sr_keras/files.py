"""Where cached files live, and writes that appear whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from sr_keras.errors import UsageError

PARTIAL = ".partial-"


def cache_folder(name: str) -> Path:
    """A subfolder of `SR_KERAS_CACHE`, or of the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("SR_KERAS_CACHE") or platformdirs.user_cache_dir("sr-keras")) / name


def scratch_file(size: int = 0) -> BinaryIO:
    """A nameless file that the system frees however the process ends, after a check that `size` bytes fit."""
    folder = cache_folder("scratch")
    folder.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(folder).free) < size:
        raise OSError(
            errno.ENOSPC,
            f"This image needs {size / 2**30:.1f} GB of scratch space in {folder}, and {free / 2**30:.1f} GB is "
            "free. Raise --max-memory, or point SR_KERAS_CACHE at a larger disk.",
        )
    return tempfile.TemporaryFile(dir=folder)


@contextmanager
def scratch_full() -> Iterator[None]:
    """Names the scratch folder in an error from writing to one of its files, which have no names themselves."""
    try:
        yield
    except OSError as error:
        raise OSError(
            error.errno,
            f"Scratch space in {cache_folder('scratch')} could not be written ({error.strerror}). "
            "Raise --max-memory, or point SR_KERAS_CACHE at a larger disk.",
        ) from None


@contextmanager
def atomic(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yields a path to write a file or folder to, and moves it to `path` only if the block succeeds.

    `durable` flushes a file to the disk first, so that it also survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as folder:
        draft = Path(folder) / f"draft{path.suffix}"
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        if draft.is_dir() and path.is_dir():
            path.rename(Path(folder) / "replaced")
        draft.replace(path)


def check_new(path: Path, *, overwrite: bool) -> None:
    """Refuses to replace what is at `path`, unless the user asked for that."""
    if path.exists() and not overwrite:
        raise UsageError(f"{path} exists. Pass --overwrite to replace it.")


def printable(text: object) -> str:
    """`text` on one line, with control characters spelled out so that a file name cannot drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
