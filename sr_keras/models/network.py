"""What the built-in networks share: a functional graph that is saved as its arguments and its user's edits."""

import inspect
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import keras
import numpy as np

from sr_keras import forking
from sr_keras.errors import UsageError
from sr_keras.graph import weights
from sr_keras.graph.copying import copy_weight
from sr_keras.graph.keras_internals import all_layers
from sr_keras.layers.base import Tensor

if TYPE_CHECKING:
    from sr_keras.graph.int8 import Range
    from sr_keras.graph.layer_graph import LayerGraph

Configs = dict[str, dict[str, Any]]  # Layers' settings, by layer name.


class Network(keras.Model):
    """Maps RGB floats in 0-255, `(b, h, w, 3)`, to `(b, scale * h, scale * w, 3)`.

    Saving and `rebuilt` keep each change to a layer's settings, such as freezing, an activation, a regulariser
    or LoRA. They build the graph from its arguments, and then apply those edits.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        forking.guard(keras.backend.backend())
        model = super().__new__(cls, *args, **kwargs)
        # Kept out of sight of Keras, which would search them for layers and weights.
        model.__dict__.update(_constructor_call=(args, kwargs), _edits={})
        return model

    def __init__(
        self, low_res: Tensor, high_res: Tensor, arguments: dict[str, Any], name: str, dtype: str | None
    ) -> None:
        graph = keras.Model(low_res, high_res)
        unedited = _layer_configs(graph)
        if self._edits:
            graph = _edited(graph, unedited, self._edits)
        super().__init__(inputs=graph.input, outputs=graph.output, name=name)
        self.dtype_policy: Any = dtype or keras.config.dtype_policy()  # `compile` reads it to choose loss scaling.
        self.scale: int = arguments["scale"]
        self.__dict__.update(_arguments=arguments, _unedited=unedited)

    @property
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments that shape the network."""
        return dict(self._arguments)

    @property
    def scales(self) -> tuple[int, ...]:
        """The scales that these weights serve, through `rebuilt(scale=...)`."""
        return (self.scale,)

    @classmethod
    def fewest_weights(cls, config: Mapping[str, Any]) -> int:
        """A lower bound on the weights of the network that `config` describes, found without building it."""
        return 0

    def simplify(self, graph: "LayerGraph") -> "LayerGraph":
        """Its graph without what only training needs."""
        return graph

    @staticmethod
    def rewrite_for_int8(graph: "LayerGraph", ranges: dict[str, "Range"]) -> "LayerGraph":
        """Any model's graph, with this network's own kinds of layer in 8 bits where they can be."""
        return graph

    @staticmethod
    def rewrite_for_full_int8(graph: "LayerGraph") -> "LayerGraph":
        """Any model's graph, with this network's own kinds of layer split into operations that 8 bits can hold."""
        return graph

    @staticmethod
    def rewrite_for_any_size(graph: "LayerGraph") -> "LayerGraph":
        """Any model's graph, with this network's own kinds of layer in the form for a file that takes any size."""
        return graph

    @staticmethod
    def rewrite_for_float16(graph: "LayerGraph") -> "LayerGraph":
        """Any model's graph, with this network's own kinds of layer kept within float16's range."""
        return graph

    def get_config(self) -> dict[str, Any]:
        config = self._constructor_arguments()
        if edits := _differences(self._unedited, _layer_configs(self)):
            config["edits"] = edits
        if not self.trainable:
            config["trainable"] = False
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        arguments = {name: value for name, value in config.items() if name not in ("edits", "trainable")}
        # In two steps, so that the edits arrive whatever arguments a subclass's constructor takes.
        model = cls.__new__(cls, **arguments)
        model.__dict__.update(_edits=config.get("edits", {}))
        cls.__init__(model, **arguments)
        if not all(layer.built for layer in all_layers(model)):  # A subclass's own layers wait for a first call.
            model(np.zeros((1, 8, 8, 3), "float32"))
        if not config.get("trainable", True):
            model.trainable = False
        return model

    def _constructor_arguments(self) -> dict[str, Any]:
        """What to call this class with. A subclass with a constructor of its own gets what it was called with."""
        constructor = type(self).__init__
        common = {"name": self.name, "dtype": self.dtype_policy.name}
        if constructor.__module__.startswith("sr_keras."):
            return self.arguments | common
        args, kwargs = self._constructor_call
        signature = inspect.signature(constructor)
        given: dict[str, Any] = {}
        for name, value in list(signature.bind(self, *args, **kwargs).arguments.items())[1:]:
            match signature.parameters[name].kind:
                case inspect.Parameter.VAR_POSITIONAL:
                    given |= self.arguments
                case inspect.Parameter.VAR_KEYWORD:
                    given |= value
                case _:
                    given[name] = value
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
        return given | {name: value for name, value in common.items() if takes_any or name in signature.parameters}

    def rebuilt(self, **changes: Any) -> Self:
        """A copy with the same weights and edits, and other arguments, such as `dtype="mixed_float16"`."""
        copy = self.from_config(self.get_config() | changes)
        ours, theirs = self.named_weights(), copy.named_weights()
        for name in sorted(ours.keys() | theirs.keys()):
            if name not in ours or name not in theirs or ours[name].shape != theirs[name].shape:
                raise UsageError(f"A copy with {changes or 'the same arguments'} would not keep the weight {name}.")
            copy_weight(ours[name], theirs[name])
        return copy

    def named_weights(self) -> dict[str, keras.Variable]:
        return weights.named_weights(self)

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of every weight, by `layer/weight` name."""
        return weights.weight_arrays(self)

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Sets every weight from `arrays`."""
        weights.assign_weights(self, arrays)


def _layer_configs(model: keras.Model) -> Configs:
    layers = [layer for layer in model.operations if not isinstance(layer, keras.layers.InputLayer)]
    configs = {layer.name: keras.saving.serialize_keras_object(layer)["config"] for layer in layers}
    return json.loads(json.dumps(configs))


def _differences(before: Configs, after: Configs) -> Configs:
    changed = {}
    for name, config in after.items():
        # Keras numbers the objects that layers share while it saves, which is no edit.
        settings = {key: value for key, value in config.items() if _plain(value) != _plain(before[name].get(key))}
        if settings:
            changed[name] = settings
    return changed


def _plain(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _plain(inner) for key, inner in value.items() if key != "shared_object_id"}


def _edited(graph: keras.Model, configs: Configs, edits: Configs) -> keras.Model:
    if missing := edits.keys() - configs.keys():
        raise UsageError(f"The layer {min(missing)} was edited, and with these arguments the network has none.")
    clones: dict[str, keras.Layer] = {}

    def clone(layer: keras.Layer) -> keras.Layer:
        if layer.name not in clones:
            serialized = keras.saving.serialize_keras_object(layer)
            serialized.pop("build_config", None)
            serialized["config"] |= edits.get(layer.name, {})
            clones[layer.name] = keras.saving.deserialize_keras_object(serialized)
        return clones[layer.name]

    return keras.models.clone_model(graph, clone_function=clone)
