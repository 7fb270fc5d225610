"""Each network's faster equivalent for inference, made of the same layers."""

from collections.abc import Callable
from typing import NamedTuple

import keras
from keras import ops

from sr_keras.errors import UsageError
from sr_keras.hardware import policy
from sr_keras.layers.base import Tensor, take
from sr_keras.layers.margin import mirror
from sr_keras.models import MAMNet, Network
from sr_keras.models.folding import FoldedTail, packed_mean

ATTENTION_BANDS = 12


class Lean(NamedTuple):
    """`model` gives the image packed by `block`: rounding is cheaper before the depth-to-space than after."""

    model: keras.Model
    block: int
    scale: int
    margin: int = 0  # `model` leaves adding and cropping the network's margin to its caller.

    def finish(self, packed: Tensor, dtype: str = "float32") -> Tensor:
        """`model`'s output as an unclipped float32 image, or rounded to uint8."""
        if dtype == "uint8":
            packed = ops.cast(ops.clip(packed + 0.5, 0, 255), "uint8")
        return ops.depth_to_space(packed, self.block) if self.block > 1 else packed

    def __call__(
        self, low_res: Tensor, dtype: str = "float32", run: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        """The whole network. `run` can stand in for `model`."""
        packed = (run or self.model)(mirror(low_res, self.margin))
        for axis in (1, 2) if self.margin else ():
            packed = take(packed, axis, self.margin, ops.shape(low_res)[axis])
        return self.finish(packed, dtype)


def lean(network: Network, precision: str = "float32", pooling: str | None = None) -> Lean:
    """A copy of `network` with MAMNet's tail folded, or without CWSR's shallow output and attention loop."""
    dtype = policy(precision)
    if isinstance(network, MAMNet):
        copy = network.rebuilt(dtype=dtype, margin=0, pooling=pooling or network.arguments["pooling"])
        packed = FoldedTail(network, dtype=dtype, name="tail")(copy.get_layer("skip").output)
        output = keras.layers.Rescaling(1.0, packed_mean(network.scale), dtype="float32", name="packed")(packed)
        return Lean(keras.Model(copy.input, output), network.scale, network.scale, network.arguments["margin"])
    if pooling == "local":
        raise UsageError("Local pooling is for MAMNet; CWSR pools over the whole image.")
    other = network.rebuilt(dtype=dtype)
    if network.arguments["non_local"]:
        other.get_layer("non_local").bands = ATTENTION_BANDS
    return Lean(keras.Model(other.input, other.get_layer("cnn18_image").output), 1, network.scale)
