"""The errors that are a user's to fix. The command prints them as one line."""

from collections.abc import Collection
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
