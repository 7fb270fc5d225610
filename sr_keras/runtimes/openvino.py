"""Runs a network through OpenVINO, the fastest way on x86 processors. A cached model needs no TensorFlow."""

import json
import tempfile
import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sr_keras.hardware import has_vnni, is_capped
from sr_keras.runtimes.cache import ModelCache
from sr_keras.runtimes.openvino_core import core, openvino
from sr_keras.runtimes.runtime import StagedRuntime
from sr_keras.tiling.plan import Plan
from sr_keras.tiling.sweep import Function

if TYPE_CHECKING:
    from sr_keras.graph.staging import Staged
    from sr_keras.models import Network


class OpenVinoRuntime(StagedRuntime):
    pass_bytes, tile_bytes = 5 * 2**28, 2**27

    def __init__(
        self, load: Callable[[], "Network"], identity: str | None, precision: str, pooling: str | None
    ) -> None:
        """`load` is called only for what is not in the cache under `identity`."""
        capabilities = [] if is_capped() else core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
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
        self._settings = {"INFERENCE_PRECISION_HINT": self._float}
        self._load, self._pooling = load, pooling
        machine = (openvino().__version__, core().get_property("CPU", "FULL_DEVICE_NAME"), capabilities)
        self._cache = ModelCache(identity and repr((identity, self.precision, pooling, machine)))
        self._used: set[Any] = set()
        self._lock = threading.Lock()
        plan = self._cache.get("plan.json", lambda: json.dumps(asdict(self._staged.plan)).encode(), json.loads)
        super().__init__(Plan.from_dict(plan), self.precision)

    @cached_property
    def _staged(self) -> "Staged":
        from sr_keras.graph.staging import Staged
        from sr_keras.models.lean import lean

        staged = Staged(lean(self._load(), pooling=self._pooling))
        if self.precision == "int8":
            from sr_keras.data.synthetic import dead_leaves
            from sr_keras.graph.int8 import Int8Convolutions, calibrate

            ranges = calibrate(staged.program, [dead_leaves(96, 96, seed) for seed in range(4)])
            # Without VNNI, a processor adds pairs of products in 16 bits, which 8-bit kernels would overflow.
            staged.call = Int8Convolutions(staged.program, ranges, top=127 if has_vnni() else 63)
        return staged

    def _compile(self, stage: int | None, dtype: str) -> Function:
        return self._whole(dtype) if stage is None else self._stage(stage, dtype)

    def _convert(self, stage: int | None, dtype: str) -> Any:
        from sr_keras.runtimes.openvino_graph import convert

        return convert(self._staged.graph(stage, dtype), self._float)

    def _whole(self, dtype: str) -> Function:
        """Compiled once for any size."""
        request = self._cache.get(
            f"whole-{dtype}",
            lambda: core().compile_model(self._convert(None, dtype), "CPU", self._settings).export_model().getvalue(),
            lambda blob: core().import_model(blob, "CPU", self._settings).create_infer_request(),
        )

        def call(image: np.ndarray) -> list[np.ndarray]:
            with self._lock:
                return [request.infer([np.require(image, requirements=["C", "W"])], share_inputs=True)[0]]

        return call

    def _stage(self, stage: int, dtype: str) -> Function:
        """Compiled for the tiles' size, since only then do features go in and out without being transposed."""
        ov = openvino()
        model = self._cache.get(f"{stage}-{dtype}", lambda: _to_bytes(self._convert(stage, dtype)), _from_bytes)

        @lru_cache(maxsize=4)
        def compiled_for(*shapes: tuple[int, ...]) -> Any:
            sized = model.clone()
            sized.reshape({index: list(shape) for index, shape in enumerate(shapes)})
            return core().compile_model(sized, "CPU", self._settings)

        def call(*arrays: np.ndarray) -> list[np.ndarray]:
            with self._lock:
                compiled = compiled_for(*(array.shape for array in arrays))
                inputs = [np.require(array, requirements=["C", "W"]) for array in arrays]
                # NumPy has no bfloat16. Its float16 stands in, as the features are only ever copied.
                outputs = [np.empty(tuple(port.shape), port.element_type.to_dtype()) for port in compiled.outputs]
                request = compiled.create_infer_request()
                for port, array in zip([*compiled.inputs, *compiled.outputs], inputs + outputs, strict=True):
                    request.set_tensor(port, ov.Tensor(array, port.shape, port.element_type))
                request.infer(share_outputs=True)
                self._used.add(compiled)
                return outputs

        return call

    def _release(self) -> None:
        with self._lock:
            while self._used:
                self._used.pop().release_memory()


def _to_bytes(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        openvino().save_model(model, path := Path(folder) / "model.xml", compress_to_fp16=False)
        return path.read_bytes() + b"\0" + path.with_suffix(".bin").read_bytes()


def _from_bytes(content: bytes) -> Any:
    return core().read_model(*content.split(b"\0", 1))
