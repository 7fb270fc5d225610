"""The Keras layers of both models. All are registered, channels-last, and written in `keras.ops` alone.

For exact tiling, a layer declares which input pixels it reads:

- `reach`: how many pixels on each side of an output's own place, 0 for a pointwise layer;
- `shift`, if it adds pixels before the first row and column, or removes them if negative;
- `statistic`, if it pools the whole image: "mean", "max", "power", "variance" or "covariance".
"""

from sr_keras.layers.bicubic import BicubicEnlarge
from sr_keras.layers.covariance import SOCA, CovariancePooling
from sr_keras.layers.luma import AddLuma, PaddedLuma
from sr_keras.layers.margin import Mirror
from sr_keras.layers.modulation import CSD, ICD, ChannelMeanMax, GatedResidual
from sr_keras.layers.non_local import NonLocal
from sr_keras.layers.pooling import GlobalPooling, LocalVariancePooling, SpreadCells, Standardize
from sr_keras.layers.shuffle import DepthToSpace
from sr_keras.layers.wavelet import HaarDWT, HaarIDWT

__all__ = [
    "CSD",
    "ICD",
    "SOCA",
    "AddLuma",
    "BicubicEnlarge",
    "ChannelMeanMax",
    "CovariancePooling",
    "DepthToSpace",
    "GatedResidual",
    "GlobalPooling",
    "HaarDWT",
    "HaarIDWT",
    "LocalVariancePooling",
    "Mirror",
    "NonLocal",
    "PaddedLuma",
    "SpreadCells",
    "Standardize",
]
