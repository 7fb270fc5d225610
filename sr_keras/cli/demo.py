"""Try the presets on a page in your browser."""

import argparse
import time

from sr_keras.cli import console
from sr_keras.errors import UsageError, check_range


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="default: the first free one from 7860")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def run(options: argparse.Namespace) -> None:
    if options.port is not None:
        check_range("port", options.port, 1, 65535)
    try:
        from sr_keras.cli import demo_page
    except ImportError as error:
        raise UsageError(
            f'The demo needs the "demo" extra ({error}). In sr-keras\'s folder, run: pip install ".[demo]"'
        ) from None
    with demo_page.serving(options.port, open_browser=not options.no_browser) as address:
        print(address, flush=True)
        console.note("Only this computer can open that page. Ctrl-C stops it.")
        while True:
            time.sleep(3600)
