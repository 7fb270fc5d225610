"""List the bundled presets."""

import argparse
import textwrap

from sr_keras import presets
from sr_keras.cli.options import print_table

_SETS = {"set5": "Set5", "set14": "Set14", "b100": "B100", "urban100": "Urban100"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--verbose", action="store_true", help="also show how each was trained")


def run(options: argparse.Namespace) -> None:
    catalogue = presets.catalogue()
    rows = []
    for name, preset in catalogue.items():
        size = (presets.WEIGHTS / preset["file"]).stat().st_size
        scores = [f"{preset['scores'][key][0]:.2f}" for key in _SETS]
        rows.append([name, f"{preset['parameters']:,}", f"{size / 1e6:.1f} MB", *scores, preset["use"]])
    print_table(["Preset", "Parameters", "Size", *_SETS.values(), "For"], rows)
    print("\nScores are PSNR in dB on Y, for input shrunk by MATLAB's bicubic.")
    print(textwrap.fill(f"Training data: {presets.TRAINING_DATA}", 100))
    print(textwrap.fill(f"Terms: {presets.TERMS}", 100))
    for name, preset in catalogue.items() if options.verbose else ():
        print(f"\n{name}: {preset['training']}")
