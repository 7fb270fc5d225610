"""Runs a network through OpenVINO, the fastest way on x86 processors. A cached model needs no TensorFlow."""

import json
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sr_keras.hardware import has_vnni
from sr_keras.inference.cache import ModelCache
from sr_keras.inference.plan import Plan
from sr_keras.inference.runtime import StagedRuntime
from sr_keras.inference.tiling import Function

if TYPE_CHECKING:
    from sr_keras.inference.staging import Staged
    from sr_keras.models import Network


@cache
def _openvino() -> Any:
    """Importing OpenVINO's converter sends a usage event, so it is kept from loading. Nothing here needs it."""
    if "openvino" not in sys.modules:
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        try:
            __import__("openvino")
        finally:
            del sys.modules["openvino.tools.ovc"]
    return sys.modules["openvino"]


@cache
def _core() -> Any:
    return _openvino().Core()


class OpenVinoRuntime(StagedRuntime):
    pass_bytes, tile_bytes = 2**29, 2**27

    def __init__(
        self, load: Callable[[], "Network"], identity: str | None, precision: str, pooling: str | None
    ) -> None:
        """`load` is called only for what is not in the cache under `identity`."""
        capabilities = _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        fastest = "bfloat16" if "BF16" in capabilities else "float32"
        # A type that the processor lacks would be slower than float32 as well as less accurate.
        native = {
            "auto": fastest,
            "bfloat16": fastest,
            "float16": "float16" if "FP16" in capabilities else "float32",
        }
        self.precision = native.get(precision, precision)
        self._float = {"float32": "f32", "bfloat16": "bf16", "float16": "f16"}[
            fastest if precision == "int8" else self.precision
        ]
        self._load, self._pooling = load, pooling
        machine = (_openvino().__version__, _core().get_property("CPU", "FULL_DEVICE_NAME"), capabilities)
        self._cache = ModelCache(identity and repr((identity, self.precision, pooling, machine)))
        self._used: set[Any] = set()
        self._lock = threading.Lock()
        plan = self._cache.get("plan.json", lambda: json.dumps(asdict(self._staged.plan)).encode(), json.loads)
        super().__init__(Plan.from_dict(plan), self.precision)

    @cached_property
    def _staged(self) -> "Staged":
        from sr_keras.inference.staging import Staged
        from sr_keras.models.lean import lean

        staged = Staged(lean(self._load(), pooling=self._pooling))
        if self.precision == "int8":
            from sr_keras.data.synthetic import dead_leaves
            from sr_keras.inference.int8 import Int8Convolutions, calibrate

            ranges = calibrate(staged.program, [dead_leaves(96, 96, seed) for seed in range(4)])
            # Without VNNI, a processor adds pairs of products in 16 bits, which 8-bit kernels would overflow.
            staged.call = Int8Convolutions(staged.program, ranges, top=127 if has_vnni() else 63)
        return staged

    def _convert(self, stage: int | None, dtype: str) -> bytes:
        from sr_keras.compiling import freeze

        ov, graph = _openvino(), self._staged.graph(stage, dtype)
        frozen = freeze(graph.function, graph.inputs)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "graph.pb"
            path.write_bytes(frozen.graph.as_graph_def().SerializeToString())
            read = _core().read_model(path)
        inputs = [read.input(tensor.name).get_node() for tensor in frozen.inputs]
        outputs = [read.output(tensor.name).get_node() for tensor in frozen.outputs]
        model = ov.preprocess.PrePostProcessor(ov.Model(outputs, inputs))
        for side, features in zip((model.input, model.output), graph.features, strict=True):
            for index in features:
                side(index).tensor().set_element_type(getattr(ov.Type, self._float))
        compiled = _core().compile_model(model.build(), "CPU", {"INFERENCE_PRECISION_HINT": self._float})
        return compiled.export_model().getvalue()

    def _compile(self, stage: int | None, dtype: str) -> Function:
        ov = _openvino()
        compiled = self._cache.get(
            f"{'whole' if stage is None else stage}-{dtype}",
            lambda: self._convert(stage, dtype),
            lambda blob: _core().import_model(blob, "CPU", {"INFERENCE_PRECISION_HINT": self._float}),
        )
        requests = [compiled.create_infer_request()] if stage is None else []

        def call(*arrays: np.ndarray) -> list[np.ndarray]:
            with self._lock:
                request = requests[0] if requests else compiled.create_infer_request()
                arrays = tuple(np.require(array, requirements=["C", "W"]) for array in arrays)
                for index, (port, array) in enumerate(zip(compiled.inputs, arrays, strict=True)):
                    request.set_input_tensor(index, ov.Tensor(array, ov.Shape(array.shape), port.element_type))
                # New output tensors each time: they are kept, and this spares copying them.
                outputs = [
                    ov.Tensor(port.element_type, port.partial_shape.get_min_shape()) for port in compiled.outputs
                ]
                for index, tensor in enumerate(outputs):
                    request.set_output_tensor(index, tensor)
                request.infer(share_outputs=True)
                self._used.add(compiled)
                return [tensor.data for tensor in outputs]

        return call

    def _release(self) -> None:
        with self._lock:
            while self._used:
                self._used.pop().release_memory()
