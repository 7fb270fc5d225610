"""Tells a caller how much of the work is done, and lets it cancel."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sr_keras.errors import RunError
from sr_keras.tiling.plan import Progress

Callback = Callable[[float], object]


class _Cancelled(BaseException):
    """Carries the caller's error past the handlers that would blame it on one file and go on to the next."""


def part(progress: Progress, share: float) -> Progress:
    """For a step that is `share` of the work."""
    return lambda done: progress(done * share)


@contextmanager
def reporting(callback: Callback | None) -> Iterator[Progress]:
    """Adds up the steps' shares for `callback`, which gets 0 first and 1 last."""
    total = 0.0

    def advance(share: float) -> None:
        nonlocal total
        total = min(total + share, 1.0)
        try:
            if callback and callback(total) is False:
                raise RunError("Cancelled by the progress callback.")
        except Exception as error:
            raise _Cancelled(error) from None

    try:
        advance(0)
        yield advance
        if total < 1:
            advance(1)
    except _Cancelled as cancelled:
        raise cancelled.args[0] from None
