"""The networks' options as plain data, so that the command line can list them without loading Keras."""

import tomllib
from pathlib import Path
from typing import NamedTuple

SCALES = (2, 3, 4)
RECIPES = ("fast", "paper")
PRECISIONS = ("float32", "bfloat16", "float16")


class Option(NamedTuple):
    type: type
    help: str


def network_options() -> dict[str, dict[str, Option]]:
    """Each built-in network's options by name, from the `options.toml` in its folder."""
    types = {"int": int, "bool": bool, "str": str}
    networks = {}
    for path in sorted(Path(__file__).parent.glob("models/*/options.toml")):
        entries = tomllib.loads(path.read_text())
        networks[path.parent.name] = {name: Option(types[e["type"]], e["help"]) for name, e in entries.items()}
    return networks
