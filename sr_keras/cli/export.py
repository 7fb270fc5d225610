"""Write a SavedModel, a TFLite or an ONNX file, and check it in its own runtime."""

import argparse
import os
import re
from pathlib import Path

from sr_keras.export import MAX_PSNR_LOSS, MAX_REQUEST_PIXELS, QUANTIZATIONS, SUFFIXES, export
from sr_keras.files import printable


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"expected HEIGHTxWIDTH, such as 256x256, got {text!r}")
    return int(match[1]), int(match[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="M", help="a preset, a .keras file or a run folder")
    parser.add_argument("--format", required=True, choices=tuple(SUFFIXES))
    parser.add_argument("--out", type=Path, required=True, metavar="PATH", help="a folder, or a .tflite or .onnx file")
    parser.add_argument("--scale", type=int, metavar="S", help="for a family, or weights trained on several")
    parser.add_argument("--overwrite", action="store_true", help="replace an export that exists")
    parser.add_argument(
        "--input-size", type=_size, metavar="HxW", help="one size, as GPUs and NPUs need; not for a SavedModel"
    )
    parser.add_argument("--data", metavar="SET", help="images to check on, and to calibrate int8 and full-int8 on")
    tflite = parser.add_argument_group("TFLite")
    tflite.add_argument("--quantize", choices=QUANTIZATIONS, default="none")
    tflite.add_argument(
        "--max-psnr-loss",
        type=float,
        default=MAX_PSNR_LOSS,
        metavar="DB",
        help=f"what quantising may cost (default: {MAX_PSNR_LOSS})",
    )
    serving = parser.add_argument_group("SavedModel")
    serving.add_argument("--version", type=int, default=1, metavar="N", help="the folder within PATH (default: 1)")
    serving.add_argument(
        "--max-pixels",
        type=int,
        default=MAX_REQUEST_PIXELS,
        metavar="N",
        help=f"larger requests are refused (default: {MAX_REQUEST_PIXELS})",
    )


def run(options: argparse.Namespace) -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    names = ("scale", "quantize", "input_size", "data", "max_psnr_loss", "max_pixels", "version", "overwrite")
    report = export(options.model, options.format, options.out, **{name: getattr(options, name) for name in names})
    print(f"Wrote {printable(report.path)}")
    print(f"Size: {report.size / 1e6:.2f} MB")
    print(f"Latency: {report.seconds * 1000:.1f} ms at {report.probe[0]}x{report.probe[1]}")
    print(f"Difference from Keras: at most {report.largest_difference:.3f} levels, {report.rms_difference:.3f} RMS")
    if report.psnr_loss is not None:
        print(f"Flat colours: within {report.flat_difference:.1f} levels")
        print(f"PSNR loss: {report.psnr_loss:.3f} dB on {'held-out photos' if options.data else 'a generated picture'}")
    if report.runs_on:
        print(f"Runs on: {report.runs_on}")
        print(f"The GPU would reject: {', '.join(report.gpu_rejects or ['nothing'])}")
