"""Whether `upscale` keeps within its memory."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import ours, pictures
from benchmarks.race import Work, race
from benchmarks.rows import Row, gigabytes


def memory(scratch: Path) -> Iterator[Row]:
    model = scratch / "model.keras"
    race({"": partial(_saving_one_block, model)}, 0)

    def upscale(source: Path, *options: str) -> list[object]:
        return ["sr_keras", "upscale", source, "-o", scratch / "out.png", "--overwrite", "--model", model, *options]

    plain, transparent = scratch / "12.png", scratch / "24.png"
    Image.fromarray(pictures.picture(3000, 4000)).save(plain, compress_level=1)
    # First, so that converting the model happens under the limit too. It also fills the cache for the other rows.
    if cgroup := os.environ.get("SR_KERAS_BENCHMARK_CGROUP"):
        race({"": partial(_in_cgroup, Path(cgroup), upscale(plain))}, 0)
        yield "12 MP in a cgroup of 1 GB, default settings, empty cache", "finishes", ""
    else:
        race({"": partial(ours.inference, model, 2, [pictures.picture(99, 99)], max_memory="1M")}, 0)

    photo = pictures.picture(4000, 6000)
    Image.fromarray(np.dstack([photo, photo[..., 1] // 128 * 255])).save(transparent, compress_level=1)
    result = race({"": partial(ours.command, *upscale(transparent, "--max-memory", "512M"))}, 0)[""]
    yield "24 MP with alpha, `--max-memory 512M`", f"peak {gigabytes(result.peak_bytes)}", ""

    growth = race({"": _growth_over_sizes}, 0)[""].seconds
    yield "Growth from the 20th to the 600th image size", f"{growth / 1e6:.0f} MB", ""


def _saving_one_block(path: Path) -> Work:
    """Each block of a deeper network is swept within the same budget, so more blocks would only take longer."""
    import sr_keras

    return lambda: sr_keras.mamnet(2, blocks=1, filters=32, margin=2).save(path)


def _in_cgroup(cgroup: Path, arguments: list[object]) -> Work:
    def enter() -> None:
        (cgroup / "cgroup.procs").write_text(str(os.getpid()))

    command = [sys.executable, "-m", *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True, preexec_fn=enter)


def _growth_over_sizes() -> Work:
    """Bytes. The largest image comes first, so that its working memory does not count as growth."""
    import psutil

    import sr_keras

    upscaler, photo = sr_keras.Upscaler(scale=2), pictures.picture(56, 56)
    sizes = [(56 - 2 * row, 56 - 2 * column) for row in range(25) for column in range(24)]

    def work() -> float:
        used = []
        for height, width in sizes:
            upscaler(photo[:height, :width])
            used.append(psutil.Process().memory_info().rss)
        return float(max(used) - used[19])

    return work
