"""sr-keras's inference contestants."""

import os
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.race import Work


def _model(name: str, scale: int) -> Any:
    """A preset's name or a path as it is; for "cwsr", a CWSR-3 with arbitrary weights."""
    import sr_keras

    if name != "cwsr":
        return name
    if (path := Path(os.environ["SR_KERAS_CACHE"]).with_name(f"cwsr-x{scale}.keras")).exists():
        return path
    model, rng = sr_keras.cwsr(scale), np.random.default_rng(0)
    for weight in (model.get_layer("cnn18").kernel, model.get_layer("non_local").out_kernel):
        weight.assign(rng.normal(0, 0.001, weight.shape).astype("float32"))  # Or a runtime could skip them.
    model.save(path)
    return path


def inference(name: str, scale: int, images: list[np.ndarray], **options: Any) -> Work:
    import sr_keras

    model = _model(name, scale)
    return lambda: [sr_keras.upscale(image, model, **options).shape for image in images]


def on_device(name: str, image: np.ndarray) -> Work:
    """The graph that `upscale` runs on a GPU, without copying images to and from it."""
    import keras

    import sr_keras
    from sr_keras.compiling import compile_function
    from sr_keras.graph.contract import measure
    from sr_keras.graph.inference import inference_graph
    from sr_keras.graph.stage_functions import stage_function
    from sr_keras.graph.staging import make_plan
    from sr_keras.hardware import fastest_dtype

    model = sr_keras.load(name, dtype=fastest_dtype())
    graph = inference_graph(model)
    whole = stage_function(graph, make_plan(graph, measure(model)), None, "uint8", gpu=True)
    function = compile_function(whole.function, model.variables, whole.inputs, xla=True)
    pixels = keras.ops.convert_to_tensor(image[None])
    return lambda: np.asarray(function(pixels)[0][0, 0, 0])


def command(*arguments: object) -> Work:
    """`python -m ...` from process start. Its peak memory is reported with this process's."""
    return lambda: subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True, capture_output=True)


def overhead(work: str, model: str, folder: Path, precision: str) -> Work:
    """The time of "upscale" or "evaluate" on a folder, divided by that of the model alone on the same images."""
    import sr_keras
    from sr_keras import images, resize

    pixels = [images.as_rgb8(images.read(path).pixels) for path in images.find_images(folder)[0]]
    inputs = pixels if work == "upscale" else [resize.shrink(image, 2) for image in pixels]

    def whole() -> None:
        if work == "evaluate":
            sr_keras.evaluate(model, folder, precision=precision)
        else:
            sr_keras.upscale(folder, model, precision=precision, output=folder.with_name("out"), overwrite=True)

    def alone() -> None:
        for image in inputs:
            sr_keras.upscale(image, model, precision=precision)

    alone()
    return lambda: timeit.timeit(whole, number=1) / timeit.timeit(alone, number=1)
