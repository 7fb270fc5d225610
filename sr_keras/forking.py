"""Refuses work in a forked child that would wait for ever on its parent's threads."""

import os

from sr_keras.errors import RunError

_first_user: dict[str, int] = {}  # A library's name, and the id of the process that first used it.


def guard(library: str) -> None:
    """Call this before each use of a library that keeps worker threads.

    A fork copies the library's record of its threads, but not the threads. So a process that was forked after
    the first use gets a `RunError` here, instead of a hang. One that was forked before it is not affected.
    """
    if _first_user.setdefault(library, os.getpid()) != os.getpid():
        raise RunError(
            f"This process was forked after its parent had used {library}, whose threads do not survive a fork. "
            'Start workers with `multiprocessing.get_context("spawn")`, or make the first call to sr_keras in '
            "each worker (in gunicorn, without --preload)."
        )
