"""Pins down the model that a name, a path or an object stands for, so that it cannot change during the work."""

import weakref
from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sr_keras import keras_file, sources
from sr_keras.errors import InputError, UsageError
from sr_keras.runtimes.runtime import Runtime
from sr_keras.sources import Source

if TYPE_CHECKING:
    import keras

    from sr_keras.graph.contract import Contract
    from sr_keras.graph.fingerprint import State


class Measured(NamedTuple):
    model: "keras.Model"
    contract: "Contract"

    @property
    def scales(self) -> list[int]:
        """Its own scale, then any others that its weights serve."""
        from sr_keras.models import Network

        others = self.model.scales if isinstance(self.model, Network) else ()
        return list(dict.fromkeys([self.contract.scale, *others]))


class Resolved(ABC):
    """One model, and the runtimes that are warm for it."""

    name: str  # For tables.
    label: str  # For file names.
    fingerprint: str  # Differs for models that give different pictures.
    scale: int | None = None  # If it is known without running the model.

    def __init__(self) -> None:
        self.runtimes: dict[str, Runtime] = {}

    @abstractmethod
    def __reduce__(self) -> tuple[Any, ...]:
        """Runtimes are not pickled."""


class BicubicModel(Resolved):
    name = label = "bicubic"

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale, self.fingerprint = scale, f"bicubic x{scale}"

    def __reduce__(self) -> tuple[Any, ...]:
        return BicubicModel, (self.scale,)


class StoredModel(Resolved):
    """A preset or a file. Keras is loaded only if the cache does not have it."""

    def __init__(self, source: Source, pooling: str | None) -> None:
        super().__init__()
        if source.is_export and pooling == "local":
            raise UsageError(f"{source.name} is an export, so its pooling is fixed.")
        self.source, self._pooling = source, pooling
        self.name, self.scale = source.name, source.scale if source.preset else None
        self.label = source.preset or f"{source.title}-{source.digest[:8]}"
        self.fingerprint = f"{source.digest} {source.scale} {pooling}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _stored, (self.source, self.source.name, self._pooling)

    @cached_property
    def cache_key(self) -> str | None:
        """None if the model uses the user's own code, which could change while the file stays the same."""
        return None if keras_file.uses_foreign_code(self.source) else self.fingerprint

    @cached_property
    def measured(self) -> Measured:
        from sr_keras.graph.contract import measure
        from sr_keras.loading import from_source

        model = _with_pooling(from_source(self.source), self._pooling)
        try:
            return Measured(model, measure(model))
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None


class ModelObject(Resolved):
    """A Keras model that was passed in: a checked copy of it where one can be made, and otherwise itself."""

    cache_key = None

    def __init__(self, model: Any, scale: int | None, pooling: str | None) -> None:
        from sr_keras.graph.contract import measure
        from sr_keras.graph.copying import copy_model
        from sr_keras.graph.keras_internals import is_functional
        from sr_keras.loading import as_model

        super().__init__()
        model = _with_pooling(as_model(model, scale), pooling)
        contract, self.is_copy = measure(model), False
        if is_functional(model):
            try:
                model, self.is_copy = copy_model(model, contract), True
            except InputError as error:
                sources.logger.info("%s It runs as it is.", error)
        self.measured = Measured(model, contract)
        self.name, self.scale = model.name, contract.scale

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelObject, (self.measured.model, None, None)

    @cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        from sr_keras.graph.fingerprint import fingerprint

        return fingerprint(*self.measured)

    @property
    def label(self) -> str:  # type: ignore[override]
        return f"{self.name}-{self.fingerprint[:8]}"


_objects: weakref.WeakKeyDictionary[Any, tuple["State", dict[Any, ModelObject]]] = weakref.WeakKeyDictionary()


def from_object(model: Any, scale: int | None, pooling: str | None) -> ModelObject:
    from sr_keras.graph.fingerprint import State

    # A model that has not changed since the last call is not converted again.
    state = State(model)
    last_state, resolved = _objects.get(model, (None, {}))
    if state != last_state:
        resolved = {}
        _objects[model] = state.frozen(), resolved
    if (scale, pooling) in resolved:
        return resolved[scale, pooling]
    own = ModelObject(model, scale, pooling)
    if own.is_copy:
        resolved[scale, pooling] = own
    return own


def stored(source: Source, pooling: str | None) -> StoredModel:
    return _stored(source, source.name, pooling)


@lru_cache(maxsize=4)
def _stored(source: Source, name: str, pooling: str | None) -> StoredModel:
    return StoredModel(source, pooling)


def _with_pooling(model: "keras.Model", pooling: str | None) -> "keras.Model":
    own = getattr(model, "arguments", {}).get("pooling")
    if pooling is None or pooling == (own or "global"):
        return model
    if own is None:
        raise UsageError(f"Local pooling is for networks with a `pooling` argument, and {model.name} has none.")
    return model.rebuilt(pooling=pooling)
