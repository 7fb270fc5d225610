"""Scores models on sets of images, as the papers do."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sr_keras import fidelity, presets, resize
from sr_keras.data.sets import ImageSet, SetName, as_list, open_set
from sr_keras.errors import InputError
from sr_keras.evaluation.degrading import Degradation
from sr_keras.upscaling.upscaler import Upscaler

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
    approximate_tiles: bool = False,
    watch: Watcher | None = None,
) -> list[dict[str, Any]]:
    """One result for each model and set, with `model`, `data`, `scale`, `protocol`, `psnr`, `ssim` and `images`.

    Args:
        models: Anything that `upscale` takes as a model, "bicubic", or a list of those.
        data: A folder, a benchmark's name such as "set5", or a list of those.
        scale: By default each model's own, and for bicubic each of the other models'.
        degrade: Changes to the input, such as `["area", "jpeg:75"]`; see `degrading.Degradation`.
        precision, pooling, self_ensemble, max_memory, approximate_tiles: As for `upscale`.
        watch: Called after each image.
    """
    models = list(models) if isinstance(models, list | tuple) else [models]
    degradation = Degradation(degrade)

    options: dict[str, Any] = {"precision": precision, "pooling": pooling, "max_memory": max_memory}
    options |= {"self_ensemble": self_ensemble, "approximate_tiles": approximate_tiles}
    upscalers = _upscalers(models, scale, options)
    sets = {
        (name, s): open_set(name, s if degradation.is_bicubic else None, "validation")
        for name in as_list(data)
        for s in sorted({upscaler.scale for upscaler in upscalers})
    }
    return [
        _score(upscaler, str(name), sets[name, upscaler.scale], degradation, watch)
        for upscaler in upscalers
        for name in as_list(data)
    ]


def _upscalers(models: list[Any], scale: int | None, options: dict[str, Any]) -> list[Upscaler]:
    """One for each model, in order. Bicubic gets one for each scale that the others have."""
    others = {
        index: Upscaler(model, scale=scale, **options) for index, model in enumerate(models) if model != "bicubic"
    }
    scales = sorted({upscaler.scale for upscaler in others.values()}) or [scale or presets.DEFAULT_SCALE]
    upscalers = []
    for index in range(len(models)):
        upscalers += [others[index]] if index in others else [Upscaler("bicubic", scale=own) for own in scales]
    return upscalers


def _score(upscaler: Upscaler, data: str, found: ImageSet, degradation: Degradation, watch: Watcher | None) -> dict:
    runtime = upscaler.runtime()
    scale = runtime.scale
    protocol = (
        f"Y of 8-bit RGB, {scale} px shaved; input: {degradation.describe(paired=found.paired)}; "
        f"precision: {runtime.precision}; pooling: {runtime.plan.pooling}" + "; self-ensemble" * upscaler.self_ensemble
    )
    name = upscaler.name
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
