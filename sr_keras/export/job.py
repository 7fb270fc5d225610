"""What every format is given, and what it reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import keras

    from sr_keras.export.pictures import Photos
    from sr_keras.graph.contract import Contract
    from sr_keras.graph.layer_graph import LayerGraph


@dataclass(frozen=True)
class Job:
    """One model, and how it is to be exported."""

    passed: "keras.Model"  # The caller's own object.
    model: "keras.Model"  # The same object, or its float32 copy if it computes in half precision.
    contract: "Contract"
    graph: "LayerGraph"
    photos: "Photos"
    metadata: dict[str, Any]  # What the file says of itself.
    target: Path
    quantize: str
    input_size: tuple[int, int] | None
    max_pixels: int
    max_psnr_loss: float

    @property
    def is_quantized(self) -> bool:
        return self.quantize != "none"


@dataclass
class Report:
    path: Path
    size: int  # In bytes.
    probe: tuple[int, int]  # The height and width that were timed.
    seconds: float
    # From Keras, in levels of 0-255: over all of the check's pictures, and over the flat colours alone.
    largest_difference: float
    rms_difference: float
    flat_difference: float
    psnr_loss: float | None = None  # For a quantised file: in dB, on the held-out photos.
    runs_on: str | None = None  # For TFLite: the CPU alone or the GPU too, and how that is known.
    gpu_rejects: list[str] | None = None  # For TFLite: what keeps it off the GPU.
