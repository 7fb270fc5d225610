"""Training runs. Importing this does not load Keras."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sr_keras.architectures import network_options
from sr_keras.errors import UsageError
from sr_keras.training.progress import Progress, ProgressCallback
from sr_keras.training.request import Request

if TYPE_CHECKING:
    import keras

__all__ = ["Progress", "train"]
Name = str | os.PathLike[str]


def train(
    model: "keras.Model | Name | None",
    data: Name | Sequence[Name],
    *,
    out: Name,
    scale: int | Sequence[int] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    init: Name | None = None,
    teacher: "keras.Model | Name | None" = None,
    val: Name | None = None,
    recipe: str | None = None,
    loss: str | None = None,
    degradation: str | None = None,
    batch_size: int | None = None,
    patch_size: int | None = None,
    learning_rate: float | None = None,
    precision: str = "auto",
    seed: int | None = None,
    extend: bool = False,
    device: str = "auto",
    checkpoint_seconds: float = 30,
    progress: ProgressCallback | None = None,
    **network: Any,
) -> "keras.Model":
    """Trains a model on sets of images, and returns it. The same call resumes the run, or finds it finished.

    Args:
        model: A Keras model, which is trained in place; "mamnet" or "cwsr" for a new network; or a preset, a
            `.keras` file or a run folder to start from. With `init`, it may be None.
        data: A folder of images or of pairs, "div2k", or a list of those.
        out: The run folder. It gets `model.keras`, `best.keras`, checkpoints and logs.
        scale: By default the model's, or 4. CWSR takes several.
        steps, minutes: The run's length; one of them at most.
        init: A preset, a `.keras` file or a run folder to start from.
        teacher: A model or its name, to distil from.
        val: Validation images; by default a few are held out of `data`.
        recipe: "fast", the default, or "paper". It gives the length, sizes and rate that are left out.
        loss: "pixel", the default; or "perceptual" or "adversarial", which look sharper and invent detail.
        degradation: "bicubic", "photo" or "rough"; by default what the starting preset or run was trained on.
        batch_size, patch_size: Patches per step over all devices, and their side in low-resolution pixels.
        learning_rate: The peak rate.
        precision: "auto", "float32", "bfloat16" or "float16". Weights are always float32.
        seed: Decides a new network's weights, the patches and any dropout; by default 0.
        extend: Continues the run in `out` until it has trained for `steps` or `minutes` in all.
        device: "auto", or "cpu" to leave the GPUs alone.
        checkpoint_seconds: The time between validations, each of which saves a checkpoint.
        progress: Called with a `Progress` after each step, or on a GPU after each 50.
        **network: The arguments of a new network, such as `blocks=4`.
    """
    if isinstance(model, os.PathLike) or (isinstance(model, str) and model not in network_options()):
        if init is not None:
            raise UsageError(f"Both {model} and {init} are given to start from. Pass one of them.")
        model, init = None, model
    if not isinstance(init, str | os.PathLike | None):
        raise UsageError("`init` must be a preset's name or a path. Pass a Keras model as `model`.")
    scales: list[Any] = [] if scale is None else list(scale) if isinstance(scale, list | tuple) else [scale]
    request = Request(
        data=[data] if isinstance(data, str | os.PathLike) else list(data),
        model=model,
        scales=sorted(set(scales)),
        network=network,
        init=init,
        teacher=teacher,
        val=val,
        recipe=recipe,
        loss=loss,
        degradation=degradation,
        steps=steps,
        minutes=minutes,
        batch_size=batch_size,
        patch_size=patch_size,
        learning_rate=learning_rate,
        precision=None if precision == "auto" else precision,
        seed=seed,
        extend=extend,
        device=device,
        checkpoint_seconds=checkpoint_seconds,
    )
    from sr_keras.training.run import run

    return run(request, Path(out), progress)
