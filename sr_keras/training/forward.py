"""The forward pass for training, through the folded tail where that saves work and changes nothing."""

import logging

import keras
import numpy as np
from keras import ops

from sr_keras.compiling import compile_function
from sr_keras.graph.folding import fold, folding_pays
from sr_keras.graph.keras_internals import all_layers, is_functional
from sr_keras.graph.layer_graph import LayerGraph
from sr_keras.layers.base import Tensor
from sr_keras.synthetic import dead_leaves

logger = logging.getLogger("sr_keras")


def should_fold(model: keras.Model, batch_size: int, patch_size: int, multiple: int = 1) -> bool:
    """Whether `FoldedForward` is faster than the float32 `model` on such batches, and gives its output."""
    # A graph runs the layers of the models within it, and so would miss a penalty on such a model's own output.
    models = [layer for layer in all_layers(model) if isinstance(layer, keras.Model)]
    if not is_functional(model) or any(inner.activity_regularizer for inner in models):
        return False
    side = -(-8 // multiple) * multiple
    probe = ops.convert_to_tensor(dead_leaves(side, side)[None], "float32")
    try:
        if not folding_pays(LayerGraph.of(model), batch_size * patch_size**2):
            return False
        plain, folded = (_training_output(layer, probe) for layer in (model, FoldedForward(model)))
    except Exception as error:  # A user's layer can fail in any way outside its model.
        logger.debug("%s trains with its tail unfolded: %s", model.name, error)
        return False
    return bool(np.abs(folded - plain).max() <= 1e-4 * max(np.abs(plain).max(), 255))


class FoldedForward(keras.layers.Layer):
    """A functional model's forward pass, with its linear tail folded anew from the current weights in each call.

    It does not own the model's weights. It is a layer so that Keras hands `training` on to the model's layers.
    """

    def __init__(self, model: keras.Model) -> None:
        super().__init__(dtype="float32")
        self.graph = fold(LayerGraph.of(model), trainable=True)
        self.built = True

    def call(self, low_res: Tensor, training: bool = False) -> Tensor:
        return self.graph(low_res)


def _training_output(layer: keras.Layer, image: Tensor) -> np.ndarray:
    """The scope keeps batch norm's averages as they are, and gives dropout the same draws each time."""

    def output(image: Tensor) -> Tensor:
        with keras.StatelessScope():
            return keras.tree.flatten(layer(image, training=True))[0]

    if keras.backend.backend() == "jax":  # Otherwise it would compile each operation by itself.
        return np.asarray(compile_function(output, [], [])(image))
    return ops.convert_to_numpy(output(image))
