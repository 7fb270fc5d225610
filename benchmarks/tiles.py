"""What an app loses by cutting an image into independent tiles for a fixed-size file: `python -m benchmarks.tiles`."""

import math
import tempfile
from pathlib import Path

import numpy as np

import sr_keras
from sr_keras import fidelity, resize
from sr_keras.data.sets import open_set
from sr_keras.export import export

MODEL, SCALE, MARGIN = "mamnet-mobile-x2", 2, 8


def tiled(image: np.ndarray, path: Path, side: int) -> np.ndarray:
    step, (height, width) = side - 2 * MARGIN, image.shape[:2]
    padded = np.pad(image, [(MARGIN, side), (MARGIN, side), (0, 0)], "symmetric")
    core = slice(MARGIN * SCALE, -MARGIN * SCALE)

    def tile(top: int, left: int) -> np.ndarray:
        return sr_keras.upscale(padded[top : top + side, left : left + side], path)[core, core]

    rows = [np.hstack([tile(top, left) for left in range(0, width, step)]) for top in range(0, height, step)]
    return np.vstack(rows)[: height * SCALE, : width * SCALE]


def mean_psnr(outputs: list[np.ndarray], truths: list[np.ndarray]) -> float:
    pairs = zip(outputs, truths, strict=True)
    return float(np.mean([fidelity.psnr(fidelity.luma(a, SCALE), fidelity.luma(b, SCALE)) for a, b in pairs]))


if __name__ == "__main__":
    pairs = [example.read() for example in open_set("set14", SCALE).examples]
    truths = [resize.crop_to_multiple(pair.in_colour().high_res, SCALE) for pair in pairs]
    inputs = [resize.shrink(truth, SCALE) for truth in truths]
    wholes = [sr_keras.upscale(image, MODEL, precision="float32") for image in inputs]
    print("| Tile | PSNR | Largest difference | Values off by over 1 | Pixels computed |\n|---|---|---|---|---|")
    print(f"| None | {mean_psnr(wholes, truths):.2f} | | | 1.00x |")
    for side in (64, 128):
        with tempfile.TemporaryDirectory() as folder:
            path = export(MODEL, "tflite", Path(folder) / "fixed.tflite", input_size=(side, side)).path
            outputs = [tiled(image, path, side) for image in inputs]
        gaps = np.concatenate([np.abs(a - b.astype(int)).ravel() for a, b in zip(outputs, wholes, strict=True)])
        tiles = sum(math.prod(math.ceil(size / (side - 2 * MARGIN)) for size in image.shape[:2]) for image in inputs)
        work = tiles * side**2 / sum(image.size / 3 for image in inputs)
        differences = f"{gaps.max()} levels | {np.mean(gaps > 1):.1%}"
        print(f"| {side}x{side} | {mean_psnr(outputs, truths):.2f} | {differences} | {work:.2f}x |")
