"""What can be learned about a `.keras` file without Keras: whether it is whole, and what it asks for."""

import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from sr_keras import archive
from sr_keras.errors import InputError
from sr_keras.sources import Source

Config = dict[str, Any]  # A serialised Keras object: `module`, `class_name`, `config` and so on.


class KerasFile(NamedTuple):
    config: Config
    weight_bytes: int


def inspect(content: bytes, name: str) -> KerasFile:
    if not archive.is_intact(content):
        raise InputError(f"{name} is damaged, or is not a .keras file.")
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        try:
            config = json.loads(file.read("config.json"))
            return KerasFile(dict(config), file.getinfo("model.weights.h5").file_size)
        except (KeyError, ValueError, TypeError):
            raise InputError(f"{name} is damaged, or is not a .keras file.") from None


def objects(config: Any) -> Iterator[Config]:
    """Every serialised object within `config`, at any depth."""
    if isinstance(config, dict):
        if "class_name" in config and "config" in config:
            yield config
        config = list(config.values())
    if isinstance(config, list):
        for inner in config:
            yield from objects(inner)


def uses_foreign_code(source: Source) -> bool:
    """Whether the model in a `.keras` file or an archive needs a class or function of the user's."""
    if source.preset:
        return False
    if source.kind == "keras":
        config = inspect(source.content, source.name).config | {"compile_config": None}
    else:
        config = archive.parse(source.content, source.path)[0]
    return any(map(is_foreign, objects(config)))


def is_foreign(serialized: Config) -> bool:
    """Whether an object is defined by the user's code, not by Keras or by this package."""
    package = str(serialized.get("module", "keras")).partition(".")[0]
    if serialized["class_name"] == "function":  # Keras files every function under `builtins`.
        return True
    return package not in ("keras", "sr_keras")
