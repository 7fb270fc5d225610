"""sr-keras's training contestants."""

import time
from pathlib import Path
from typing import Any

from benchmarks.race import Work


def fit_step(photos: Path, network: dict[str, Any], batch: int, size: int, steps: int, recipe: str = "fast") -> Work:
    """A step of `model.fit` as `sr-keras train` sets it up, input pipeline included."""
    from sr_keras.cli.train import use_cuda_graphs

    use_cuda_graphs()
    import sr_keras
    from sr_keras.hardware import fastest_dtype, policy
    from sr_keras.training import recipes, start
    from sr_keras.training.devices import Devices
    from sr_keras.training.settings import Settings

    devices, arguments = Devices(), dict(network)
    kind, scale = arguments.pop("model"), arguments.pop("scale")
    settings, model = start.first_network(Settings([str(photos)], kind, [scale], arguments, recipe=recipe))
    settings = settings.with_recipe(accelerated=devices.accelerated, fastest=fastest_dtype())
    model = model.rebuilt(dtype=policy(settings.precision))
    recipes.compile_model(model, settings, **devices.compile_options(steps))
    batches = sr_keras.patches(photos, scale, patch_size=size, batch_size=batch)

    def work() -> float:
        start = time.perf_counter()
        model.fit(batches, steps_per_epoch=steps, shuffle=False, verbose=0)
        return (time.perf_counter() - start) / steps

    return work


def pipeline(photos: Path, degradation: str) -> Work:
    """Processor seconds for one x2 pair, over all threads."""
    import sr_keras

    batches = iter(sr_keras.patches(photos, 2, degradation=degradation))

    def work() -> float:
        start = time.process_time()
        for _ in range(100):
            next(batches)
        return (time.process_time() - start) / (100 * 16)

    return work


def attention(side: int) -> Work:
    """The non-local layer's forward and backward pass on one `side` x `side` map."""
    import tensorflow as tf

    from sr_keras.layers import NonLocal

    layer, features = NonLocal(), tf.random.normal((1, side, side, 160))
    layer.build(features.shape)

    @tf.function
    def step(features: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer(features) ** 2)
        return tape.gradient(loss, layer.trainable_weights)

    return lambda: step(features)[0].numpy().shape
