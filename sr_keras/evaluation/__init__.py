"""Scores models on sets of images, as the papers do."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sr_keras import fidelity, presets, resize
from sr_keras.data.sets import ImageSet, SetName, as_list, open_set
from sr_keras.errors import InputError
from sr_keras.evaluation.degrading import Degradation
from sr_keras.upscaling.pixels import Upscaler

# Takes the result being filled in, an image's scores, and its low-resolution, enlarged and true pixels.
Watcher = Callable[[dict[str, Any], dict[str, Any], np.ndarray, np.ndarray, np.ndarray], object]


def evaluate(
    models: Any,
    data: SetName | Sequence[SetName],
    *,
    scale: int | None = None,
    degrade: Sequence[str] = (),
    precision: str = "float32",
    pooling: str | None = None,
    self_ensemble: bool = False,
    max_memory: int | str | None = None,
    watch: Watcher | None = None,
) -> list[dict[str, Any]]:
    """One result for each model and set, with `model`, `data`, `scale`, `protocol`, `psnr`, `ssim` and `images`.

    Args:
        models: Anything that `upscale` takes as a model, "bicubic", or a list of those.
        data: A folder, a benchmark's name such as "set5", or a list of those.
        scale: By default each model's own, and for bicubic each of the other models'.
        degrade: Changes to the input, such as `["area", "jpeg:75"]`; see `degrading.Degradation`.
        precision, pooling, self_ensemble, max_memory: As for `upscale`.
        watch: Called after each image.
    """
    models = list(models) if isinstance(models, list | tuple) else [models]
    degradation = Degradation(degrade)

    def upscaler(model: Any, scale: int | None) -> Upscaler:
        return Upscaler(model, scale, precision, pooling, self_ensemble and model != "bicubic", max_memory)

    scales = {i: [upscaler(model, scale).runtime().scale] for i, model in enumerate(models) if model != "bicubic"}
    for_bicubic = sorted({own for (own,) in scales.values()}) or [scale or presets.DEFAULT_SCALE]
    runs = [(model, s) for i, model in enumerate(models) for s in scales.get(i, for_bicubic)]
    sets = {
        (name, s): open_set(name, s if degradation.is_bicubic else None, "validation")
        for name in as_list(data)
        for s in sorted({s for _, s in runs})
    }
    return [
        _score(upscaler(model, s), str(name), sets[name, s], degradation, watch)
        for model, s in runs
        for name in as_list(data)
    ]


def _score(upscaler: Upscaler, data: str, found: ImageSet, degradation: Degradation, watch: Watcher | None) -> dict:
    runtime, model = upscaler.runtime(), upscaler.model
    scale = runtime.scale
    protocol = (
        f"Y of 8-bit RGB, {scale} px shaved; input: {degradation.describe(paired=found.paired)}; "
        f"precision: {runtime.precision}; pooling: {runtime.pooling}" + "; self-ensemble" * upscaler.self_ensemble
    )
    name = model.name if hasattr(model, "weights") else str(model)
    result: dict[str, Any] = {"model": name, "data": data, "scale": scale, "protocol": protocol}
    images: list[dict[str, Any]] = []
    for example in found.examples:
        low_res, truth = example.read()
        truth = resize.crop_to_multiple(truth, scale)
        if min(truth.shape[:2]) < fidelity.SSIM_WINDOW + 2 * scale:
            raise InputError(f"{example.name} is too small to score at x{scale}.")
        low_res = degradation(low_res, truth, scale)
        enlarged = upscaler(low_res)
        ours, theirs = fidelity.luma(enlarged, scale), fidelity.luma(truth, scale)
        images.append({"name": example.name, "psnr": fidelity.psnr(ours, theirs), "ssim": fidelity.ssim(ours, theirs)})
        if watch:
            watch(result, images[-1], low_res, enlarged, truth)
    means = {key: statistics.fmean(image[key] for image in images) for key in ("psnr", "ssim")}
    return result | means | {"images": images}
