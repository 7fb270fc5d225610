"""sr-keras beside other networks, and running a network that is not its own."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import ours, pictures, pytorch
from benchmarks.race import Result, Work, race
from benchmarks.rows import Row, versus

RIVALS = {"rlfn": "RLFN", "real-esrgan": "Real-ESRGAN's small model"}


def _tuned(network: str, scale: int, image: np.ndarray) -> dict[str, partial]:
    return {f"{network} {mode}": partial(pytorch.inference, network, scale, mode, [image]) for mode in pytorch.TUNED}


def _fastest(network: str, results: dict[str, Result]) -> Result:
    return min(results[f"{network} {mode}"] for mode in pytorch.TUNED)


def rivals(scratch: Path) -> Iterator[Row]:
    image = pictures.picture(256, 256)
    for scale, networks in ((4, ["rlfn", "real-esrgan"]), (2, ["rlfn"])):
        preset = f"mamnet-x{scale}"
        contestants = {name: setup for network in networks for name, setup in _tuned(network, scale, image).items()}
        for precision in ("auto", "int8"):
            contestants[precision] = partial(ours.inference, preset, scale, [image], precision=precision)
        results = race(contestants, 3)
        peers = {f"tuned {RIVALS[network]}": _fastest(network, results) for network in networks}
        yield versus(f"`upscale`, `{preset}`, 256x256", results["auto"], peers)
        yield versus("the same in int8", results["int8"], peers)


def own_network(scratch: Path) -> Iterator[Row]:
    for scale, height, width in ((4, 256, 256), (2, 150, 217)):
        image = pictures.picture(height, width)
        results = race(_tuned("edsr", scale, image) | {"ours": partial(_keras_edsr, scale, image)}, 3)
        label = f"`upscale`, a 16-block EDSR in plain Keras, x{scale}, {width}x{height}"
        yield versus(label, results["ours"], {"tuned": _fastest("edsr", results)})


def _keras_edsr(scale: int, image: np.ndarray) -> Work:
    """Passed as an object, so each call also checks that it has not changed."""
    import keras

    import sr_keras

    def conv(filters: int, activation: str | None = None) -> keras.Layer:
        return keras.layers.Conv2D(filters, 3, padding="same", activation=activation)

    low_res = keras.Input((None, None, 3))
    features = shallow = conv(64)(keras.layers.Rescaling(1 / 255, -0.45)(low_res))
    for _ in range(16):
        features = features + conv(64)(conv(64, "relu")(features))
    features = conv(64)(features) + shallow
    for step in (2, 2) if scale == 4 else (scale,):
        features = keras.ops.depth_to_space(conv(64 * step**2)(features), step)
    model = keras.Model(low_res, keras.layers.Rescaling(16.0, 115)(conv(3)(features)))
    return lambda: sr_keras.upscale(image, model).shape
