"""What `upscale` returns for a folder."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PosixPath, WindowsPath
from typing import TYPE_CHECKING, Any, Self

from sr_keras.upscaling.batch import Outcome

# `Path` itself can be subclassed only from Python 3.12 on.
if TYPE_CHECKING:
    _Path = Path
else:
    _Path = WindowsPath if os.name == "nt" else PosixPath


class FolderResult(_Path):
    """The output folder's path, which also says what became of each input."""

    written: Sequence[Path] = ()  # Outputs.
    skipped: Sequence[Path] = ()  # Outputs that an earlier run had made.
    failed: Mapping[Path, Exception] = {}  # Inputs, each with its error.

    @classmethod
    def of(cls, folder: Path, outcomes: Sequence[Outcome]) -> Self:
        result = cls(folder)
        result.written = [job.target for job, error, skipped in outcomes if not (error or skipped)]
        result.skipped = [job.target for job, _, skipped in outcomes if skipped]
        result.failed = {job.source: error for job, error, _ in outcomes if error}
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self),), vars(self)
