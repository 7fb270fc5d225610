"""The metrics that `evaluate` can report. Keras is imported only for those that run VGG16."""

from collections.abc import Callable, Sequence

import numpy as np

from sr_keras import fidelity
from sr_keras.errors import UsageError, check_choice
from sr_keras.tiling import memory

_ON_LUMA = {"psnr": fidelity.psnr, "ssim": fidelity.ssim}
_ON_FEATURES = {"lpips": "LPIPS-VGG", "dists": "DISTS"}  # With their names in the protocol.
_SMALLEST_FOR_VGG = 16  # It halves an image four times.


class Metrics:
    """The chosen metrics, ready to score many images. VGG16 is loaded here, so that it fails before any work."""

    def __init__(self, names: Sequence[str] = ("psnr", "ssim"), max_memory: int | str | None = None) -> None:
        given = [names] if isinstance(names, str) else names
        self.names = list(dict.fromkeys(str(name).lower() for name in given))
        if not self.names:
            raise UsageError("`metrics` must name at least one metric, such as psnr.")
        for name in self.names:
            check_choice("metrics", name, [*_ON_LUMA, *_ON_FEATURES])
        self._on_luma = {name: _ON_LUMA[name] for name in self.names if name in _ON_LUMA}
        on_features = [name for name in self.names if name in _ON_FEATURES]
        self._on_features = _load_distances(on_features, max_memory) if on_features else {}

    def __call__(self, enlarged: np.ndarray, truth: np.ndarray, scale: int) -> dict[str, float]:
        """Each metric, in order, of two RGB images in 0-255."""
        scores = {name: distance(enlarged, truth) for name, distance in self._on_features.items()}
        if self._on_luma:
            ours, theirs = fidelity.luma(enlarged, scale), fidelity.luma(truth, scale)
            scores |= {name: metric(ours, theirs) for name, metric in self._on_luma.items()}
        return {name: scores[name] for name in self.names}

    def smallest_side(self, scale: int) -> int:
        for_luma = fidelity.SSIM_WINDOW + 2 * scale if self._on_luma else 0
        return max(for_luma, _SMALLEST_FOR_VGG if self._on_features else 0)

    def describe(self, depth: str, scale: int) -> str:
        """For the protocol. `depth` is a phrase such as "8-bit RGB"."""
        parts = [f"Y of {depth}, {scale} px shaved"] if self._on_luma else []
        if self._on_features:
            names = " and ".join(_ON_FEATURES[name] for name in self._on_features)
            parts.append(f"{names} of whole {depth}")
        return "; ".join(parts)


def _load_distances(
    names: list[str], max_memory: int | str | None
) -> dict[str, Callable[[np.ndarray, np.ndarray], float]]:
    from sr_keras.perceptual import metric_weights, vgg_weights

    wheels = {"lpips": metric_weights.LPIPS, "dists": metric_weights.DISTS}
    weights = {name: metric_weights.read(wheels[name]) for name in names}
    stages = vgg_weights.pretrained()

    # Only now, so that a missing file is reported without the wait for Keras.
    from sr_keras.perceptual.distances import DISTS, LPIPS
    from sr_keras.perceptual.vgg import VGG16

    vgg, kinds = VGG16(stages), {"lpips": LPIPS, "dists": DISTS}
    return {name: kinds[name](vgg, weights[name], memory.budget(max_memory)) for name in names}
