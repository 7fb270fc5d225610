"""The errors that are a user's to fix. The command prints them as one line."""

import re
from collections.abc import Collection
from numbers import Integral
from typing import Any


class UsageError(ValueError):
    """A wrong call: an unknown name, a bad value, or options that do not go together."""


class InputError(ValueError):
    """An image, set or model that cannot be used."""


class RunError(RuntimeError):
    """Work that started and could not finish, such as a diverging run or a failed export check."""


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in tuple(choices):
        raise UsageError(f"`{name}` must be one of {', '.join(map(str, choices))}, got {value!r}.")


def check_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < float("inf"):
            raise UsageError(f"`{name}` must be above 0, got {value!r}.")


def check_range(name: str, value: Any, lowest: int, highest: int) -> None:
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise UsageError(f"`{name}` must be a whole number from {lowest:,} to {highest:,}, got {value!r}.")


def first_line(error: BaseException) -> str:
    """What a framework's exception says, cut down to fit within one of our messages."""
    text = re.sub(r"\x1b\[\d+m", "", str(error))  # Keras sets the cause in bold.
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    causes = [line for line in lines if not line.startswith(("Exception encountered", "in user code"))]
    return (causes[0] if causes else type(error).__name__)[:200]
