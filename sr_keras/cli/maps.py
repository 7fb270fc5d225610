"""Draw a MAMNet's CSI, ICD and CSD maps for an image."""

import argparse
from pathlib import Path

from sr_keras.errors import UsageError
from sr_keras.files import check_new, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", type=Path, metavar="IMAGE")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    parser.add_argument("--model", default="mamnet-x4", metavar="M", help="default: mamnet-x4")
    parser.add_argument("--blocks", type=int, nargs="+", default=[], metavar="N", help="counted from 1")
    parser.add_argument("--channels", type=int, nargs="+", default=[], metavar="N", help="CSD's, counted from 1")
    parser.add_argument("--overwrite", action="store_true", help="replace an output that exists")


def run(options: argparse.Namespace) -> None:
    check_new(options.output, overwrite=options.overwrite)
    if options.output.exists() and options.output.samefile(options.image):
        raise UsageError(f"{options.output} is the input, which is never overwritten.")
    from sr_keras import images
    from sr_keras.maps import draw_maps

    sheet = draw_maps(options.image, options.model, options.blocks, options.channels)
    images.write(options.output, images.Picture(sheet))
    print(printable(options.output))
