"""What a run tells its caller while it trains."""

import logging
from collections.abc import Callable, Mapping
from typing import NamedTuple

logger = logging.getLogger("sr_keras.training")  # At INFO: the devices, the data, and where the run resumes.


class Progress(NamedTuple):
    step: int
    done: float  # From 0 to 1.
    seconds_left: float
    loss: float  # The mean since the last checkpoint.
    patches_per_second: float
    scores: Mapping[str, float]  # Of the latest validation, such as `val_psnr`. Empty before the first.
    saved: bool  # Whether this step was validated and checkpointed.


ProgressCallback = Callable[[Progress], object]
