"""What the command writes to the terminal, and what it keeps from it."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

from sr_keras.files import printable


def note(message: object) -> None:
    """One line on standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(message), file=sys.stderr)


def error(cause: BaseException) -> None:
    if isinstance(cause, MemoryError):
        note("sr-keras: error: out of memory.")
    elif isinstance(cause, OSError) and cause.strerror:
        note(f"sr-keras: error: {f'{cause.filename}: ' if cause.filename else ''}{cause.strerror}")
    else:
        note(f"sr-keras: error: {cause}")


class Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def quiet_frameworks() -> Iterator[None]:
    """Silences the frameworks' logs, unless `SR_KERAS_VERBOSE` is set.

    TensorFlow, XLA and LiteRT write from C++ straight to descriptor 2, some of it before any setting is
    read. So that descriptor goes nowhere for a while, and Python's `sys.stderr` keeps the real one.
    """
    if os.environ.get("SR_KERAS_VERBOSE"):
        yield
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    for name in ("tensorflow", "absl", "jax", "jax._src.xla_bridge", "pyvips"):
        logging.getLogger(name).addFilter(lambda record: False)
    sys.stderr.flush()
    with (
        os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace") as real,
        Path(os.devnull).open("wb") as nowhere,
        redirect_stderr(real if sys.stderr is sys.__stderr__ else sys.stderr),
        warnings.catch_warnings(action="ignore"),
    ):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)
