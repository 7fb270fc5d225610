"""Plots quality against time for the x4 presets: `python -m benchmarks.tradeoff docs/tradeoff.png`."""

import sys
from functools import partial

import matplotlib.pyplot as plt

import sr_keras
from benchmarks import ours, pictures
from benchmarks.race import race

PRECISIONS = {"float32": "o", "auto": "s", "int8": "^"}

if __name__ == "__main__":
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for index, model in enumerate(("mamnet-x4", "mamnet-photo-x4", "mamnet-mobile-x4", "cwsr1-x4")):
        axes.plot([], [], color=f"C{index}", linewidth=6, label=model)
        for precision, marker in PRECISIONS.items():
            psnr = sr_keras.evaluate(model, "set5", precision=precision)[0]["psnr"]
            work = partial(ours.inference, model, 4, [pictures.picture(256, 256)], precision=precision)
            milliseconds = race({model: work}, 3)[model].seconds * 1000
            axes.plot(milliseconds, psnr, marker, color=f"C{index}")
            print(f"{model} {precision}: {milliseconds:.0f} ms, {psnr:.3f} dB", flush=True)
    for precision, marker in PRECISIONS.items():
        axes.plot([], [], marker, color="grey", label=precision)
    axes.set(xscale="log", xlabel="Warm upscale of 256x256 at x4 (ms)", ylabel="PSNR on Set5 (dB)")
    axes.grid(alpha=0.3, which="both")
    axes.legend(loc="upper left", fontsize=8)
    figure.savefig(sys.argv[1], dpi=110)
