"""Plots quality against time for the x4 presets: `python -m benchmarks.tradeoff docs/tradeoff.png`."""

import sys
from functools import partial

import matplotlib.pyplot as plt

import sr_keras
from benchmarks import ours, pictures
from benchmarks.race import race

MARKERS = {"float32": "o", "auto": "s", "int8": "^"}
MODELS = ("mamnet-x4", "mamnet-photo-x4", "mamnet-mobile-x4", "cwsr1-x4")
CASES = [(model, precision) for model in MODELS for precision in MARKERS if "mamnet" in model or precision != "int8"]


def measure(model: str, precision: str) -> tuple[float, float]:
    """Milliseconds and PSNR."""
    psnr = sr_keras.evaluate(model, "set5", precision=precision)[0]["psnr"]
    work = partial(ours.inference, model, 4, [pictures.picture(256, 256)], precision=precision)
    return race({model: work}, 3)[model].seconds * 1000, psnr


def draw(points: list[tuple[float, float]], path: str) -> None:
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for (model, precision), point in zip(CASES, points, strict=True):
        axes.plot(*point, MARKERS[precision], color=f"C{MODELS.index(model)}")
    for index, model in enumerate(MODELS):
        axes.plot([], [], color=f"C{index}", linewidth=6, label=model)
    for precision, marker in MARKERS.items():
        axes.plot([], [], marker, color="grey", label=precision)
    axes.set(xscale="log", xlabel="Warm upscale of 256x256 at x4 (ms)", ylabel="PSNR on Set5 (dB)")
    axes.grid(alpha=0.3, which="both")
    axes.legend(loc="upper left", fontsize=8)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    draw([measure(*case) for case in CASES], sys.argv[1])
