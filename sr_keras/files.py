"""Where cached files live, and writes that appear whole or not at all."""

import errno
import functools
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from sr_keras.errors import UsageError

PARTIAL = ".partial-"
_LOCK, _DRAFT, _REPLACED = "lock", "draft", "replaced"  # All that a partial folder ever holds.
_ABANDONED_AFTER = 3600  # Seconds without a change, for a partial folder that has no lock to ask.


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
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_stale_partials_once(path.parent)
    with (
        tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path.parent, ignore_cleanup_errors=True) as folder,
        filelock.FileLock(Path(folder) / _LOCK),
    ):
        draft = Path(folder) / f"{_DRAFT}{path.suffix}"
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        replaced = Path(folder) / _REPLACED
        try:
            if draft.is_dir() and path.is_dir():
                path.rename(replaced)  # No rename replaces a folder that holds anything.
            draft.replace(path)
        finally:
            if replaced.exists() and not path.exists():  # Ctrl-C, or an error, came between the two.
                replaced.rename(path)


def remove_stale_partials(folder: Path) -> None:
    """Removes what killed processes left of their `atomic` writes in `folder`. A write in progress is left alone."""
    with suppress(OSError):
        for partial in list(folder.glob(f"{PARTIAL}*")):
            with suppress(OSError):
                if _is_stale(partial):
                    shutil.rmtree(partial)


# Listing a large folder before every write into it would be slow.
_remove_stale_partials_once = functools.lru_cache(remove_stale_partials)


def _is_stale(partial: Path) -> bool:
    import filelock

    names = {path.name.partition(".")[0] for path in partial.iterdir()}
    if not names <= {_LOCK, _DRAFT, _REPLACED}:
        return False
    if _LOCK in names:
        old = time.time() - (partial / _LOCK).stat().st_mtime > _ABANDONED_AFTER
        # A new lock with no draft beside it may be one that its writer is just about to take.
        if names == {_LOCK} and not old:
            return False
        try:
            with filelock.FileLock(partial / _LOCK, timeout=0):
                return True
        except filelock.Timeout:
            return False
    last_change = max(path.lstat().st_mtime for path in (partial, *partial.rglob("*")))
    return time.time() - last_change > _ABANDONED_AFTER


def restrict_access(path: Path, *, like: Path) -> None:
    """Takes from the group and from others any access to `path` that they do not have to the file `like`."""
    status, original = path.stat(), real_path(like)

    def shared_bits(other: Path) -> tuple[int, int]:
        """What `path`'s group, and everyone else, may do with `other`."""
        theirs = other.stat()
        group, others = theirs.st_mode >> 3 & 7, theirs.st_mode & 7
        return (group, others) if theirs.st_gid == status.st_gid else (group & others, group & others)

    group, others = shared_bits(original)
    # A private folder also protects a file. One that holds both files protects both alike.
    for folder in set(original.parents) - set(real_path(path).parents):
        group_enters, others_enter = (bits & 1 for bits in shared_bits(folder))
        group, others = group * group_enters, others * others_enter
    with suppress(PermissionError):  # Memory cards and some network drives have no permissions to set.
        path.chmod(status.st_mode & (stat.S_IRWXU | group << 3 | others))


def insert(file: BinaryIO, offset: int, content: bytes) -> None:
    """Puts `content` into `file` at `offset`, moving what follows a block at a time."""
    if not content:
        return
    end = file.seek(0, os.SEEK_END)
    while end > offset:
        start = file.seek(max(end - 2**22, offset))
        block = file.read(end - start)
        file.seek(start + len(content))
        file.write(block)
        end = start
    file.seek(offset)
    file.write(content)


def real_path(path: Path) -> Path:
    """`path` with its links followed. Unlike `Path.resolve`, this does not raise for a link that loops."""
    return Path(os.path.realpath(path))


def check_new(path: Path, *, overwrite: bool) -> None:
    """Refuses to replace what is at `path`, unless the user asked for that."""
    if path.exists() and not overwrite:
        raise UsageError(f"{path} exists. Pass --overwrite to replace it.")


def printable(text: object) -> str:
    """`text` on one line, with control characters spelled out so that a file name cannot drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
