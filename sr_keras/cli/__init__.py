"""The `sr-keras` command. Each subcommand imports its workflow only after the arguments are parsed."""

import argparse
import logging
import sys
from collections.abc import Sequence
from typing import NoReturn

from sr_keras import __version__
from sr_keras.cli import ablate, console, demo, evaluate, export, maps, models, train, upscale
from sr_keras.cli.options import add_import_argument, import_users_code
from sr_keras.errors import InputError, RunError, UsageError

COMMANDS = (upscale, demo, evaluate, train, export, models, maps, ablate)
TAKE_A_MODEL = (upscale, evaluate, train, export, maps)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def parser() -> argparse.ArgumentParser:
    main_parser = _Parser(prog="sr-keras", description="Image super-resolution with MAMNet and CWSR.")
    main_parser.add_argument("--version", action="version", version=f"sr-keras {__version__}")
    commands = main_parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        if module in TAKE_A_MODEL:
            add_import_argument(command)
        command.set_defaults(run=module.run)
    return main_parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 for success, 1 where an input or the work failed, 2 for a wrong call and 130 if interrupted."""
    logging.getLogger("sr_keras").handlers = [console.Handler()]
    logging.getLogger("sr_keras").propagate = False
    logging.getLogger("sr_keras.preparing").setLevel(logging.INFO)
    console.escape_unencodable()
    try:
        options = parser().parse_args(arguments)
        with console.quiet_frameworks():
            import_users_code(getattr(options, "imports", []))
            return options.run(options) or 0
    except (UsageError, InputError, RunError, OSError, MemoryError) as error:
        console.error(error)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or "Interrupted.", file=sys.stderr)
        return 130
