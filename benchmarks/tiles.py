"""What an app loses by cutting an image into independent tiles for a fixed-size file: `python -m benchmarks.tiles`."""

import tempfile
from pathlib import Path

import numpy as np

import sr_keras
from sr_keras import fidelity, resize
from sr_keras.data.sets import open_set
from sr_keras.export import export
from sr_keras.tiling.approximate import fixed_blocks

MODEL, SCALE = "mamnet-mobile-x2", 2


def tile_count(image: np.ndarray, side: int) -> int:
    return sum(1 for _ in fixed_blocks(lambda tile: tile, image, (side, side), 1, lambda share: None))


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
            outputs = [sr_keras.upscale(image, path) for image in inputs]
        gaps = np.concatenate([np.abs(a - b.astype(int)).ravel() for a, b in zip(outputs, wholes, strict=True)])
        tiles = sum(tile_count(image, side) for image in inputs)
        work = tiles * side**2 / sum(image.size / 3 for image in inputs)
        differences = f"{gaps.max()} levels | {np.mean(gaps > 1):.1%}"
        print(f"| {side}x{side} | {mean_psnr(outputs, truths):.2f} | {differences} | {work:.2f}x |")
