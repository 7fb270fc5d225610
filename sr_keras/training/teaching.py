"""Distillation: the student's target lies halfway between the ground truth and a teacher's output."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
from keras import ops

from sr_keras.errors import UsageError
from sr_keras.graph.contract import measure
from sr_keras.graph.weights import weight_arrays
from sr_keras.layers.base import Tensor
from sr_keras.loading import as_model

TEACHER_SHARE = 0.5


class Teacher(NamedTuple):
    model: keras.Model
    name: str
    digest: str
    multiple: int  # Of the sizes that it takes.


def open_teacher(teacher: Any, scales: Sequence[int]) -> Teacher:
    if len(scales) > 1:
        raise UsageError("--teacher works at one scale. Give a single --scale.")
    model = as_model(teacher, scales[0])
    name = type(model).__name__
    if isinstance(teacher, str | os.PathLike):
        name = str(Path(teacher).resolve() if Path(teacher).exists() else teacher)
    digest = hashlib.sha256(b"".join(array.tobytes() for array in weight_arrays(model).values()))
    return Teacher(model, name, digest.hexdigest()[:16], measure(model).multiple)


def distilled_target(high_res: Tensor, taught: Tensor) -> Tensor:
    """Mixing the targets, and not two losses, suits any loss."""
    taught = ops.stop_gradient(ops.clip(ops.cast(taught, "float32"), 0, 255))
    return high_res + TEACHER_SHARE * (taught - high_res)
