"""The gate of a MAMNet block, and the gates that the paper compares it with."""

from collections.abc import Callable
from typing import NamedTuple

import keras

from sr_keras import layers
from sr_keras.errors import UsageError, check_choice
from sr_keras.layers.base import Tensor

STATISTICS = ("standardized", "variance", "mean", "max", "power", "mean+max")


class Gate(NamedTuple):
    """What a MAMNet block sums before its sigmoid."""

    csi: bool = False
    icd: bool = False
    spatial: str | None = None
    statistic: str = "standardized"


# The comparisons in the MAMNet paper's Tables 1, 2 and 3. Each replaces the whole gate.
VARIANTS = {
    "csi-max": Gate(csi=True, statistic="max"),
    "csi-mean": Gate(csi=True, statistic="mean"),
    "csi-variance": Gate(csi=True, statistic="variance"),
    "csi-power": Gate(csi=True, statistic="power"),
    "csi-standardized": Gate(csi=True),
    "cbam-channel": Gate(icd=True, statistic="mean+max"),
    "rcab": Gate(icd=True, statistic="mean"),
    "icd-variance": Gate(icd=True, statistic="variance"),
    "icd-standardized": Gate(icd=True),
    "cbam-spatial": Gate(spatial="cbam"),
    "csar": Gate(spatial="csar"),
}


def choose_gate(gate: Gate, variant: str | None, pooling: str) -> Gate:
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


def channel_maps(residual: Tensor, gate: Gate, pooling: str, block: str) -> list[Tensor]:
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


def spatial_maps(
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
