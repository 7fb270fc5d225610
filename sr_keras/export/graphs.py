"""The graph that an export holds."""

from dataclasses import replace

import keras
from keras import ops

from sr_keras.graph.contract import Contract
from sr_keras.graph.inference import inference_graph
from sr_keras.graph.keras_internals import is_functional
from sr_keras.graph.layer_graph import TRACED_HEIGHT, TRACED_WIDTH, LayerGraph, Step
from sr_keras.layers.base import Tensor, take
from sr_keras.layers.margin import pad_to_multiple
from sr_keras.models import NETWORKS
from sr_keras.tiling.plan import IMAGE

_PADDED, _OUTPUT = "<padded>", "<output>"


def export_graph(model: keras.Model, contract: Contract, *, any_size: bool) -> LayerGraph:
    """A functional model's inference graph, or any other model as a single step. It takes any height and width.

    `any_size` says that those will not be known when it is traced.
    """
    image = Step(None, lambda: None, (), (1, TRACED_HEIGHT, TRACED_WIDTH, 3), "float32")
    if is_functional(model):
        graph = inference_graph(model, contract)
        for network in NETWORKS.values() if any_size else ():
            graph = network.rewrite_for_any_size(graph)
    else:
        shape = (1, TRACED_HEIGHT * contract.scale, TRACED_WIDTH * contract.scale, 3)
        whole = Step(model, lambda low_res: keras.tree.flatten(model(low_res))[0], (IMAGE,), shape, "float32")
        graph = LayerGraph({IMAGE: image, model.name: whole})
    return graph if contract.multiple == 1 else _padded(graph, contract)


def _padded(graph: LayerGraph, contract: Contract) -> LayerGraph:
    def pad(low_res: Tensor) -> Tensor:
        return pad_to_multiple(low_res, contract.multiple)

    def crop(large: Tensor, low_res: Tensor) -> Tensor:
        for axis in (1, 2):
            large = take(large, axis, 0, ops.shape(low_res)[axis] * contract.scale)
        return large

    image, last = graph.steps[IMAGE], graph.steps[graph.output]
    steps = {IMAGE: image, _PADDED: replace(image, operation=pad, call=pad, sources=(IMAGE,))}
    for name, step in list(graph.steps.items())[1:]:
        steps[name] = replace(step, sources=tuple(_PADDED if own == IMAGE else own for own in step.sources))
    steps[_OUTPUT] = replace(last, operation=crop, call=crop, sources=(graph.output, IMAGE))
    return LayerGraph(steps)
