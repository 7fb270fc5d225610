"""Scores fractional and chained scales against Lanczos: `python -m benchmarks.any_size SET`."""

import io
import statistics
import sys

import numpy as np
from PIL import Image

import sr_keras
from sr_keras import fidelity, resize
from sr_keras.data.sets import open_set

CASES = [(1.5, 90), (1.5, 75), (3, 90), (3, 75), (8, None), (8, 75)]  # A scale, and the input's JPEG quality.


def scores(truth: np.ndarray, scale: float, quality: int | None) -> list[float]:
    """PSNR on Y of sr-keras's defaults and of Lanczos."""
    whole = Image.fromarray(resize.crop_to_multiple(truth, 24))
    small = whole.resize((round(whole.width / scale), round(whole.height / scale)), Image.Resampling.BICUBIC)
    if quality:
        small.save(file := io.BytesIO(), "JPEG", quality=quality)
        small = Image.open(file)
    results = (sr_keras.upscale(small, scale=scale), small.resize(whole.size, Image.Resampling.LANCZOS))
    true_luma, *lumas = (fidelity.luma(np.array(image), round(scale)) for image in (whole, *results))
    return [fidelity.psnr(luma, true_luma) for luma in lumas]


if __name__ == "__main__":
    truths = [example.read().in_colour().high_res for example in open_set(sys.argv[1], 2, "test").examples]
    print("| Scale | Input | sr-keras | Lanczos |\n|---|---|---|---|")
    for scale, quality in CASES:
        ours, lanczos = map(statistics.fmean, zip(*(scores(truth, scale, quality) for truth in truths), strict=True))
        print(f"| {scale} | {f'JPEG {quality}' if quality else 'clean'} | {ours:.2f} | {lanczos:.2f} |", flush=True)
