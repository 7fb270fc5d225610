"""MAMNet (Kim et al., arXiv 1811.12043). docs/mamnet.md maps its equations to this file."""

from collections.abc import Callable
from typing import Any

import keras

from sr_keras import layers
from sr_keras.architectures import SCALES, STATISTICS, VARIANTS, Gate
from sr_keras.errors import UsageError, check_choice, check_positive
from sr_keras.layers.base import Tensor, register
from sr_keras.models.network import Network

RGB_MEAN = (114.444, 111.4605, 103.02)


@register
class MAMNet(Network):
    """MAMNet with the authors' initialisation: RGB in 0-255, `(b, h, w, 3)` in, `scale` times larger out.

    Args:
        scale: 2, 3 or 4.
        blocks: The paper's R. Its ablations use 16 and its final model 64.
        filters: The paper's C.
        csi, icd, csd: Switch the three paths of the gate. With none, blocks are plain residual blocks.
        statistic: What CSI and ICD see of each channel; one of `architectures.STATISTICS`.
        variant: A comparison from the paper's Tables 1-3 in place of the gate; see `architectures.VARIANTS`.
        pooling: "global" as published, or "local" for the variance in a sliding window.
        margin: Mirrors the input's edges by this many pixels, and crops them off the output. The paper has none,
            and its zero padding leaves the corner pixels of a saturated image several levels off.
        dtype: A Keras dtype policy; by default the global one.
    """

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
        check_positive(blocks=blocks, filters=filters)
        gate = _choose_gate(Gate(csi, icd, "csd" if csd else None, statistic), variant, pooling)

        def conv(name: str, width: int = filters, size: int = 3, **kwargs: Any) -> keras.Layer:
            return keras.layers.Conv2D(width, size, padding="same", dtype=dtype, name=name, **kwargs)

        def small_conv(name: str, **kwargs: Any) -> keras.Layer:
            """The authors start the body close to an identity."""
            return conv(name, kernel_initializer=keras.initializers.VarianceScaling(1e-4 / blocks), **kwargs)

        low_res = keras.Input((None, None, 3), dtype="float32", name="low_res")
        framed = layers.Mirror(margin, name="margin")(low_res) if margin else low_res
        features = shallow = conv("head")(_shift([-mean for mean in RGB_MEAN], "centre")(framed))
        for block in (f"b{i}" for i in range(blocks)):
            residual = small_conv(f"{block}_conv2")(small_conv(f"{block}_conv1", activation="relu")(features))
            maps = _channel_maps(residual, gate, pooling, block) + _spatial_maps(residual, gate, conv, dtype, block)
            features = layers.GatedResidual(dtype=dtype, name=f"{block}_gate")([features, residual, *maps])
        features = keras.layers.Add(dtype=dtype, name="skip")([small_conv("body")(features), shallow])
        for i, step in enumerate(upsampling_steps(scale)):
            features = conv(f"up{i}", filters * step**2)(features)
            features = layers.DepthToSpace(step, dtype=dtype, name=f"shuffle{i}")(features)
        high_res = _shift(list(RGB_MEAN), "high_res")(conv("tail", 3)(features))
        if margin:
            high_res = keras.layers.Cropping2D(margin * scale, dtype="float32", name="crop")(high_res)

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


mamnet = MAMNet


def upsampling_steps(scale: int) -> tuple[int, ...]:
    return (2, 2) if scale == 4 else (scale,)


def _shift(offset: list[float], name: str) -> keras.Layer:
    return keras.layers.Rescaling(1.0, offset, dtype="float32", name=name)


def _choose_gate(gate: Gate, variant: str | None, pooling: str) -> Gate:
    check_choice("statistic", gate.statistic, STATISTICS)
    check_choice("pooling", pooling, ("global", "local"))
    if variant is not None:
        check_choice("variant", variant, VARIANTS)
        if gate != Gate(True, True, "csd"):
            raise UsageError("`variant` replaces the whole gate; leave out `csi`, `icd`, `csd` and `statistic`.")
        gate = VARIANTS[variant]
    if pooling == "local" and gate.statistic not in ("standardized", "variance"):
        raise UsageError(f"Local pooling is a sliding variance, and this model pools the {gate.statistic}.")
    return gate


def _channel_maps(residual: Tensor, gate: Gate, pooling: str, block: str) -> list[Tensor]:
    """CSI and ICD, summed in float32 (equations 6 to 8)."""
    if not (gate.csi or gate.icd):
        return []
    if pooling == "local":
        pooled = [layers.LocalVariancePooling(name=f"{block}_variance")(residual)]
    else:
        names = gate.statistic.replace("standardized", "variance").split("+")
        pooled = [layers.GlobalPooling(name, name=f"{block}_{name}")(residual) for name in names]
    if gate.statistic == "standardized":
        pooled = [layers.Standardize(name=f"{block}_csi")(pooled[0])]
    maps = list(pooled) if gate.csi else []
    if gate.icd:
        maps += map(layers.ICD(name=f"{block}_icd"), pooled)
    total = keras.layers.Add(dtype="float32", name=f"{block}_channels")(maps) if maps[1:] else maps[0]
    return [layers.SpreadCells(name=f"{block}_spread")(total, residual) if pooling == "local" else total]


def _spatial_maps(
    residual: Tensor, gate: Gate, conv: Callable[..., keras.Layer], dtype: str | None, block: str
) -> list[Tensor]:
    """CSD, or the spatial unit of CBAM or CSAR that the paper compares it with."""
    if gate.spatial == "csd":
        return [layers.CSD(dtype=dtype, name=f"{block}_csd")(residual)]
    if gate.spatial == "cbam":
        return [conv(f"{block}_cbam", 1, 7)(layers.ChannelMeanMax(dtype=dtype, name=f"{block}_pool")(residual))]
    if gate.spatial == "csar":
        hidden = conv(f"{block}_csar1", 2 * residual.shape[-1], 1, activation="relu")(residual)
        return [conv(f"{block}_csar2", 1, 1)(hidden)]
    return []
