"""Enlarge images, or folders of them."""

import argparse
from collections import Counter
from pathlib import Path

from sr_keras.cli import console
from sr_keras.cli.options import add_inference_arguments, inference_options
from sr_keras.files import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="PNG, JPEG, WebP, TIFF, BMP or a folder")
    parser.add_argument("-o", "--output", metavar="FILE|DIR", help="default: beside the input, named after the model")
    parser.add_argument("--model", metavar="M", help="a preset, .keras, run folder or export (default: mamnet-photo)")
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
    add_inference_arguments(parser, "auto")


def run(options: argparse.Namespace) -> int:
    from tqdm import tqdm

    from sr_keras.upscaling import batch, naming
    from sr_keras.upscaling.upscaler import Upscaler

    upscaler = Upscaler(options.model, **inference_options(options))
    jobs = naming.plan_jobs(options.inputs, options.output, upscaler.label, overwrite=options.overwrite)
    counts: Counter[str] = Counter()
    layout = "{percentage:3.0f}%|{bar}| {n:.1f}/{total_fmt} images, {remaining} left"
    with tqdm(total=len(jobs), bar_format=layout, disable=None, leave=False) as bar:

        def advance(share: float) -> None:
            bar.update(min(share, len(jobs) - bar.n))

        for job, error, skipped in batch.run_jobs(jobs, upscaler, overwrite=options.overwrite, progress=advance):
            counts["failed" if error else "skipped" if skipped else "written"] += 1
            if error:
                console.error(error)
                advance(max(counts.total() - bar.n, 0))
            elif not skipped:
                tqdm.write(printable(job.target))
    if len(jobs) > 1:
        console.note(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return 1 if counts["failed"] else 0
