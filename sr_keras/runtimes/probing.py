"""Whether a runtime gives the picture that the model itself gives."""

from typing import TYPE_CHECKING

import numpy as np

from sr_keras.runtimes.runtime import UnsuitableError

if TYPE_CHECKING:
    from sr_keras.graph.contract import Contract

# The root-mean-square difference in levels that each precision may have. Rounding to 8 bits alone makes 0.29.
_LIMITS = {"float32": 0.4, "float16": 1.5, "bfloat16": 1.5, "int8": 8.0}


def check_output(large: np.ndarray, contract: "Contract", precision: str) -> None:
    """Raises `UnsuitableError` unless `large` is close to the model's own output for its probe."""
    if large.shape != contract.expected.shape:
        raise UnsuitableError(f"it gives the shape {large.shape}")
    gap = large.clip(0, 255) - contract.expected.clip(0, 255)
    rms = float(np.sqrt(np.square(gap).mean()))
    if not rms <= _LIMITS[precision]:
        raise UnsuitableError(f"in {precision} it differs from the model by {rms:.1f} levels RMS")
