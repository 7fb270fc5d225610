"""Rewrites of CWSR's attention for exports. They go by the layers' types, so they serve any model that uses them."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from sr_keras import layers
from sr_keras.errors import UsageError
from sr_keras.graph.inference import ATTENTION_BANDS
from sr_keras.graph.layer_graph import Call, LayerGraph
from sr_keras.layers.base import Tensor, take


class _LoopedNonLocal(layers.NonLocal):
    """Attention that goes through its bands in a loop."""

    def _attend_rows(self, rows: Sequence[Tensor], *layout: Any) -> Tensor:
        attend = super()._attend_rows
        count = tf.shape(rows[0])[0]
        band_rows = (count + ATTENTION_BANDS - 1) // ATTENTION_BANDS

        def add_band(start: Tensor, done: Tensor) -> list[Tensor]:
            band = [take(tensor, 0, start, tf.minimum(band_rows, count - start)) for tensor in rows]
            return [start + band_rows, tf.concat([done, tf.reshape(attend(band, *layout), [-1])], axis=0)]

        shapes = [tf.TensorShape([]), tf.TensorShape([None])]
        _, done = tf.while_loop(lambda start, _: start < count, add_band, [0, tf.zeros([0])], shapes, 1)
        return tf.reshape(done, (count, rows[0].shape[1], -1))


def loop_attention(graph: LayerGraph) -> LayerGraph:
    """`graph` with one copy of each attention's code instead of one for every band.

    Where sizes are not known, a band takes about 400 operations, most of them on shapes, and each converter's time
    grows with their number.
    """
    calls: dict[str, Call] = {}
    for name, step in graph.steps.items():
        if type(step.operation) is layers.NonLocal and "call" not in vars(step.operation):
            calls[name] = _looped(step.operation)
    return graph.with_calls(calls)


def _looped(layer: layers.NonLocal) -> Call:
    """It shares the weights of `layer`."""
    looped = _LoopedNonLocal(layer.window, bands=1, dtype="float32")
    for name in ("depth", "qkv_kernel", "qkv_bias", "out_kernel", "out_bias"):
        looped.__dict__[name] = getattr(layer, name)
    return looped.call


def refuse_full_int8(graph: LayerGraph) -> None:
    for step in graph.steps.values():
        if isinstance(step.operation, layers.NonLocal | layers.SOCA):
            raise UsageError(
                f"full-int8 cannot hold {type(step.operation).__name__} attention, which needs floating point. "
                "Pass `--quantize int8`."
            )
