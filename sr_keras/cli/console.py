"""What the command writes to the terminal, and what it keeps from it."""

import io
import logging
import os
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress

from sr_keras.cli import log_keeper
from sr_keras.errors import InputError, UsageError
from sr_keras.files import printable

# These say all that there is to say. After any other failure, the libraries' own words may hold the cause.
_SELF_EXPLAINING = (UsageError, InputError, OSError, KeyboardInterrupt, SystemExit)
_show_native_log = threading.Event()


def escape_unencodable() -> None:
    """Spells out characters that the output's encoding lacks, as a pipe's code page on Windows may."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def note(message: object) -> None:
    """One line on standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(message), file=sys.stderr)


def error(cause: BaseException) -> None:
    if not isinstance(cause, _SELF_EXPLAINING):
        _show_native_log.set()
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
    """Holds back the frameworks' logs, unless `SR_KERAS_VERBOSE` is set.

    TensorFlow, XLA and LiteRT write from C++ straight to descriptor 2, some of it before any setting is
    read. So that descriptor goes to `log_keeper` for a while, and Python's `sys.stderr` keeps the real one.
    """
    if os.environ.get("SR_KERAS_VERBOSE"):
        yield
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    for name in ("tensorflow", "absl", "jax", "jax._src.xla_bridge", "pyvips"):
        logging.getLogger(name).addFilter(lambda record: False)
    sys.stderr.flush()
    with (
        os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace") as real,
        redirect_stderr(real if sys.stderr is sys.__stderr__ else sys.stderr),
        warnings.catch_warnings(action="ignore"),
        _native_log() as pipe,
    ):
        os.dup2(pipe, 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)


@contextmanager
def _native_log() -> Iterator[int]:
    """A descriptor whose last lines are shown if the work fails, even by a crash of this process."""
    _show_native_log.clear()
    with subprocess.Popen(
        [sys.executable, "-I", "-S", log_keeper.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        bufsize=0,
        # Out of reach of Ctrl-C, on Unix and on Windows.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    ) as keeper:
        assert keeper.stdin is not None
        try:
            yield keeper.stdin.fileno()
        except BaseException as cause:
            if not isinstance(cause, _SELF_EXPLAINING):
                _show_native_log.set()
            raise
        finally:
            with suppress(OSError):  # The keeper may have been killed.
                keeper.stdin.write(log_keeper.SHOW if _show_native_log.is_set() else log_keeper.DISCARD)
