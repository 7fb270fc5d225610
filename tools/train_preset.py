"""Trains a preset from its recorded recipe: `python tools/train_preset.py NAME --data TRAIN --val VALID --out RUN`.

Every other flag goes to `sr-keras train`, and wins over the recipe's. `--print` shows the command and stops.
"""

import argparse
import shlex
import sys
from collections.abc import Sequence

from sr_keras import cli, presets


def recipe_flags(preset: str, overrides: Sequence[str] = ()) -> list[str]:
    """The flags of `sr-keras train` that make `preset`."""
    recipe = dict(presets.catalogue()[preset]["recipe"])
    if any(flag.startswith("--minutes") for flag in overrides):
        del recipe["steps"]
    flags = []
    for name, value in recipe.items():
        values = value if isinstance(value, list) else [value]
        flags += [f"--{name.replace('_', '-')}", *map(str, values)]
    return [*flags, *overrides]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("preset", choices=presets.catalogue())
    parser.add_argument("--print", action="store_true")
    options, overrides = parser.parse_known_args()
    command = ["train", *recipe_flags(options.preset, overrides)]
    print(shlex.join(["sr-keras", *command]), flush=True)
    return 0 if options.print else cli.main(command)


if __name__ == "__main__":
    sys.exit(main())
