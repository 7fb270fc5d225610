"""Scores models on sets of images, as the papers do."""

from collections.abc import Sequence
from typing import Any

from sr_keras import presets
from sr_keras.data.sets import ImageSet, SetName, as_list
from sr_keras.evaluation.degrading import Degradation
from sr_keras.evaluation.measures import Metrics
from sr_keras.evaluation.scoring import Watcher, open_test_set, score
from sr_keras.upscaling.upscaler import Upscaler


def evaluate(
    models: Any,
    data: SetName | Sequence[SetName],
    *,
    scale: int | None = None,
    degrade: Sequence[str] = (),
    metrics: Sequence[str] = ("psnr", "ssim"),
    precision: str = "float32",
    pooling: str | None = None,
    self_ensemble: bool = False,
    max_memory: int | str | None = None,
    approximate_tiles: bool = False,
    watch: Watcher | None = None,
) -> list[dict[str, Any]]:
    """One result for each model and set, with `model`, `data`, `scale`, `protocol`, each metric and `images`.

    Args:
        models: Anything that `upscale` takes as a model, "bicubic", or a list of those.
        data: A folder, a benchmark's name such as "set5", or a list of those.
        scale: By default each model's own, and for bicubic each of the other models'.
        degrade: Changes to the input, such as `["area", "jpeg:75"]`; see `degrading.Degradation`.
        metrics: Any of "psnr", "ssim", "lpips" and "dists". The last two need the `perceptual` extra.
        precision, pooling, self_ensemble, max_memory, approximate_tiles: As for `upscale`.
        watch: Called after each image.
    """
    models = list(models) if isinstance(models, list | tuple) else [models]
    degradation = Degradation(degrade)

    options: dict[str, Any] = {"precision": precision, "pooling": pooling, "max_memory": max_memory}
    options |= {"self_ensemble": self_ensemble, "approximate_tiles": approximate_tiles}
    upscalers = _upscalers(models, scale, options)
    sets = {
        (name, s): open_test_set(name, s, degradation)
        for name in as_list(data)
        for s in sorted({upscaler.scale for upscaler in upscalers})
    }
    chosen = Metrics(metrics, max_memory)
    return [
        _score(upscaler, str(name), sets[name, upscaler.scale], degradation, chosen, watch)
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


def _score(
    upscaler: Upscaler, data: str, found: ImageSet, degradation: Degradation, metrics: Metrics, watch: Watcher | None
) -> dict:
    runtime = upscaler.runtime()
    settings = f"precision: {runtime.precision}; pooling: {runtime.plan.pooling}"
    if upscaler.self_ensemble:
        settings += "; self-ensemble"
    return score(
        upscaler,
        found,
        degradation,
        model=upscaler.name,
        data=data,
        scale=runtime.scale,
        settings=settings,
        metrics=metrics,
        watch=watch,
    )
