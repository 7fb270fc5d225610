"""MAMNet's graph."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import keras

from sr_keras import layers
from sr_keras.architectures import SCALES
from sr_keras.errors import check_choice, check_range
from sr_keras.layers.base import register
from sr_keras.layers.margin import MAX_MARGIN, with_margin, without_margin
from sr_keras.models.mamnet.gates import Gate, channel_maps, choose_gate, spatial_maps
from sr_keras.models.mamnet.recipe import MAMNetRecipe
from sr_keras.models.network import Network

if TYPE_CHECKING:
    from sr_keras.graph.int8 import Range
    from sr_keras.graph.layer_graph import LayerGraph

RGB_MEAN = (114.444, 111.4605, 103.02)


@register
class MAMNet(Network):
    """MAMNet with the authors' initialisation: RGB in 0-255, `(b, h, w, 3)` in, `scale` times larger out.

    Args:
        scale: 2, 3 or 4.
        blocks: The paper's R. Its ablations use 16 and its final model 64.
        filters: The paper's C.
        csi, icd, csd: Switch the three paths of the gate. With none, blocks are plain residual blocks.
        statistic: What CSI and ICD see of each channel; one of `gates.STATISTICS`.
        variant: A comparison from the paper's Tables 1-3 in place of the gate; see `gates.VARIANTS`.
        pooling: "global" as published, or "local" for the variance in a sliding window.
        margin: Mirrors the input's edges by this many pixels, and crops them off the output. The paper has none,
            and its zero padding leaves the corner pixels of a saturated image several levels off.
        dtype: A Keras dtype policy; by default the global one.
    """

    recipe_class = MAMNetRecipe

    def __init__(
        self,
        scale: int = 4,
        *,
        blocks: int = 16,
        filters: int = 64,
        csi: bool = True,
        icd: bool = True,
        csd: bool = True,
        statistic: str = "standardized",
        variant: str | None = None,
        pooling: str = "global",
        margin: int = 0,
        dtype: str | None = None,
        name: str = "mamnet",
    ) -> None:
        check_choice("scale", scale, SCALES)
        check_range("blocks", blocks, 1, 1024)
        check_range("filters", filters, 1, 1024)
        check_range("margin", margin, 0, MAX_MARGIN)
        gate = choose_gate(Gate(csi, icd, "csd" if csd else None, statistic), variant, pooling)

        def conv(name: str, width: int = filters, size: int = 3, **kwargs: Any) -> keras.Layer:
            return keras.layers.Conv2D(width, size, padding="same", dtype=dtype, name=name, **kwargs)

        def small_conv(name: str, **kwargs: Any) -> keras.Layer:
            """The authors start the body close to an identity."""
            return conv(name, kernel_initializer=keras.initializers.VarianceScaling(1e-4 / blocks), **kwargs)

        low_res = keras.Input((None, None, 3), dtype="float32", name="low_res")
        framed = with_margin(low_res, margin)
        features = shallow = conv("head")(_shift([-mean for mean in RGB_MEAN], "centre")(framed))
        for block in (f"b{i}" for i in range(blocks)):
            residual = small_conv(f"{block}_conv2")(small_conv(f"{block}_conv1", activation="relu")(features))
            maps = channel_maps(residual, gate, pooling, block) + spatial_maps(residual, gate, conv, dtype, block)
            features = layers.GatedResidual(dtype=dtype, name=f"{block}_gate")([features, residual, *maps])
        features = keras.layers.Add(dtype=dtype, name="skip")([small_conv("body")(features), shallow])
        for i, step in enumerate(upsampling_steps(scale)):
            features = conv(f"up{i}", filters * step**2)(features)
            features = layers.DepthToSpace(step, dtype=dtype, name=f"shuffle{i}")(features)
        high_res = _shift(list(RGB_MEAN), "high_res")(conv("tail", 3)(features))
        high_res = without_margin(high_res, margin * scale, "crop")

        arguments: dict[str, Any] = {"scale": scale, "blocks": blocks, "filters": filters, "margin": margin}
        arguments |= {
            "csi": csi,
            "icd": icd,
            "csd": csd,
            "statistic": statistic,
            "variant": variant,
            "pooling": pooling,
        }
        super().__init__(low_res, high_res, arguments, name=name, dtype=dtype)

    @classmethod
    def fewest_weights(cls, config: Mapping[str, Any]) -> int:
        return config.get("blocks", 1) * 2 * 9 * config.get("filters", 1) ** 2

    @staticmethod
    def rewrite_for_int8(graph: "LayerGraph", ranges: dict[str, "Range"]) -> "LayerGraph":
        from sr_keras.models.mamnet.export import quantize_gates

        return quantize_gates(graph, ranges)

    @staticmethod
    def rewrite_for_full_int8(graph: "LayerGraph") -> "LayerGraph":
        from sr_keras.models.mamnet.integer_gate import split_gates

        return split_gates(graph)

    @staticmethod
    def rewrite_for_float16(graph: "LayerGraph") -> "LayerGraph":
        from sr_keras.models.mamnet.export import fit_float16

        return fit_float16(graph)


def upsampling_steps(scale: int) -> tuple[int, ...]:
    return (2, 2) if scale == 4 else (scale,)


def _shift(offset: list[float], name: str) -> keras.Layer:
    return keras.layers.Rescaling(1.0, offset, dtype="float32", name=name)
