"""Converted models on disk, so that later commands start without TensorFlow."""

import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from sr_keras.files import atomic, cache_folder
from sr_keras.sources import sha256

KEPT_MODELS = 24


@cache
def _source_digest() -> str:
    package = Path(__file__).parents[1]
    return sha256(b"".join(path.read_bytes() for path in sorted(package.rglob("*.py"))))


class ModelCache:
    """The files of one model, found by `key` and this package's source. With no key, nothing is kept."""

    def __init__(self, key: str | None) -> None:
        name = key and sha256(f"{key} {_source_digest()}".encode())[:32]
        self._folder = cache_folder("compiled") / name if name else None

    def get(self, name: str, make: Callable[[], bytes], parse: Callable[[bytes], Any]) -> Any:
        """`parse` of the stored bytes, or of `make()` if they are missing, damaged or refused.

        A cache that cannot be written is no error.
        """
        if self._folder is None:
            return parse(make())
        with suppress(OSError, RuntimeError):
            stored = (self._folder / name).read_bytes()
            if len(stored) > 4 and _checksum(data := stored[:-4]) == stored[-4:]:
                return parse(data)
        data = make()
        with suppress(OSError):
            with atomic(self._folder / name) as draft:
                draft.write_bytes(data + _checksum(data))
            by_age = sorted(self._folder.parent.iterdir(), key=lambda folder: -folder.stat().st_mtime)
            for old in by_age[KEPT_MODELS:]:
                shutil.rmtree(old)
        return parse(data)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
