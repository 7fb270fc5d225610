"""Options and output that several subcommands share."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sr_keras.architectures import PRECISIONS
from sr_keras.errors import UsageError, first_line
from sr_keras.files import printable


def add_inference_arguments(parser: argparse.ArgumentParser, precision: str, *, with_scale: bool = True) -> None:
    if with_scale:
        parser.add_argument("--scale", type=int, metavar="S", help="default: the model's, or 4")
    choices = ("auto", *PRECISIONS, "int8")
    parser.add_argument("--precision", choices=choices, default=precision, help=f"default: {precision}")
    parser.add_argument("--max-memory", metavar="SIZE", help="such as 4G (default: half of what is free)")
    parser.add_argument("--pooling", choices=("global", "local"), help="MAMNet's variance (default: global)")
    parser.add_argument("--self-ensemble", action="store_true", help="average over 8 flips and turns")
    parser.add_argument("--approximate-tiles", action="store_true", help="for a model that cannot be tiled exactly")


def add_import_argument(parser: argparse.ArgumentParser) -> None:
    help = "first import this Python file or module, which registers a model's own layers"
    parser.add_argument("--import", dest="imports", action="append", default=[], metavar="FILE.py", help=help)


def import_users_code(names: Sequence[str]) -> None:
    """Imports each file or module as `python FILE.py` would find it, with the modules beside it."""
    for name in names:
        path = Path(name)
        is_file = path.suffix == ".py"
        sys.path.insert(0, str(path.resolve().parent if is_file else Path.cwd()))
        try:
            importlib.import_module(path.stem if is_file else name)
        except Exception as error:  # The user's code can fail in any way.
            raise UsageError(f"{name} could not be imported ({first_line(error)}).") from None


def inference_options(options: argparse.Namespace) -> dict[str, Any]:
    names = ("scale", "precision", "pooling", "self_ensemble", "max_memory", "approximate_tiles")
    return {name: getattr(options, name) for name in names}


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
