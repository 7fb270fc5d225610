"""Score models on sets of images: PSNR, SSIM, LPIPS and DISTS, as the papers do."""

import argparse
import json
from pathlib import Path
from typing import Any

from sr_keras.cli.options import add_inference_arguments, inference_options, print_table
from sr_keras.errors import UsageError
from sr_keras.files import atomic, check_new

_DECIMALS = {"psnr": 3, "ssim": 4, "lpips": 4, "dists": 4}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument("--model", **many, required=True, metavar="M", help="presets, files, run folders or bicubic")
    parser.add_argument("--data", **many, required=True, metavar="SET", help="folders, set5, set14, b100 or urban100")
    parser.add_argument(
        "--degrade", nargs="+", default=[], metavar="HOW", help="area, bilinear, lanczos, noise:5, jpeg:75"
    )
    parser.add_argument("--metrics", **many, type=str.lower, choices=_DECIMALS, help="default: psnr ssim")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results, with each image's scores")
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="draw labelled crops: bicubic, models, truth")
    parser.add_argument("--overwrite", action="store_true", help="replace a --json or --sheet file that exists")
    add_inference_arguments(parser, "float32")


def run(options: argparse.Namespace) -> None:
    from tqdm import tqdm

    from sr_keras import images
    from sr_keras.evaluation import evaluate
    from sr_keras.evaluation.sheet import Sheet
    from sr_keras.images.writing import format_of

    if options.json and options.json.exists() and options.json.suffix.lower() != ".json":
        raise UsageError(f"{options.json} exists and is not a .json file.")
    if options.json:
        check_new(options.json, overwrite=options.overwrite)
    if options.sheet:
        format_of(options.sheet)
        check_new(options.sheet, overwrite=options.overwrite)
    sheet = Sheet()
    with tqdm(unit=" images", disable=None, leave=False) as bar:

        def watch(*seen: Any) -> None:
            bar.update()
            if options.sheet:
                sheet.add(*seen)

        chosen = {"metrics": options.metrics} if options.metrics else {}
        results = evaluate(
            options.model, options.data, degrade=options.degrade, watch=watch, **chosen, **inference_options(options)
        )

    _print_results(results)
    if options.json:
        # JSON has no infinity, which is the PSNR of a perfect image.
        finite = json.loads(json.dumps(results), parse_constant=lambda _: None)
        with atomic(options.json) as draft:
            draft.write_text(json.dumps(finite, indent=2) + "\n")
    if options.sheet:
        images.write(options.sheet, images.Picture(sheet.draw()))


def _print_results(results: list[dict[str, Any]]) -> None:
    metrics = [key for key in results[0] if key in _DECIMALS]
    rows = []
    for result in results:
        scores = [f"{result[name]:.{_DECIMALS[name]}f}" for name in metrics]
        names = [result["model"], result["data"], f"x{result['scale']}"]
        rows.append([*names, *scores, len(result["images"]), result["protocol"]])
    print_table(["Model", "Data", "Scale", *map(str.upper, metrics), "Images", "Protocol"], rows)
