"""A model's fastest equivalent for inference."""

import logging
from dataclasses import replace
from functools import partial

import keras
from keras import ops

from sr_keras import layers
from sr_keras.graph.contract import Contract
from sr_keras.graph.folding import fold
from sr_keras.graph.layer_graph import Call, LayerGraph
from sr_keras.graph.linear_tail import shuffle_block
from sr_keras.layers.base import Tensor

logger = logging.getLogger("sr_keras")
ATTENTION_BANDS = 12


def inference_graph(model: keras.Model, contract: Contract | None = None) -> LayerGraph:
    """A functional model with its tail folded, without loops, and without what only training needs.

    With `contract`, it is tried on the probe first. If it differs from the model there, the model's own graph is
    returned instead.
    """
    plain = LayerGraph.of(model)
    graph = model.simplify(plain) if hasattr(model, "simplify") else plain
    graph = fold(_without_loops(graph))
    if contract and not contract.matches(graph(ops.convert_to_tensor(contract.probe[None], "float32"))):
        logger.info("The faster equivalent of %s differs from it, and is not used", model.name)
        return plain
    return graph


def _without_loops(graph: LayerGraph) -> LayerGraph:
    calls: dict[str, Call] = {}
    for name, step in graph.steps.items():
        if type(step.operation) is layers.NonLocal and "call" not in vars(step.operation):
            calls[name] = partial(step.operation.__call__, bands=ATTENTION_BANDS)
    return graph.with_calls(calls)


def with_finish(graph: LayerGraph, finish: Call) -> LayerGraph:
    """`graph` with a pointwise `finish` on its output. It goes before a final depth-to-space, where it is cheaper."""
    last = graph.steps[graph.output]
    block = shuffle_block(graph, last)

    def call(*values: Tensor) -> Tensor:
        return ops.depth_to_space(finish(*values), block) if block else finish(last.call(*values))

    return LayerGraph({**graph.steps, graph.output: replace(last, call=call)})


def to_uint8(levels: Tensor) -> Tensor:
    return ops.cast(ops.clip(ops.cast(levels, "float32") + 0.5, 0, 255), "uint8")
