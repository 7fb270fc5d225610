"""Runs a fresh export in its real runtime, beside the Keras model that it came from."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from sr_keras.errors import RunError
from sr_keras.export import Report, gpu_delegate
from sr_keras.runtimes.exports import ExportRuntime
from sr_keras.runtimes.litert import LiteRtRuntime
from sr_keras.runtimes.saved_model import SavedModelRuntime
from sr_keras.synthetic import dead_leaves

Reference = Callable[[np.ndarray], np.ndarray]  # The passed model's own output for one image.
PROBE = (128, 128)
# The largest and the root-mean-square difference from Keras that each kind may have, in levels.
LIMITS = {"none": (1, 0.5), "float16": (3, 0.5), "dynamic": (64, 3), "int8": (96, 4)}


def check_tflite(
    reference: Reference, draft: Path, target: Path, quantize: str, samples: Sequence[np.ndarray]
) -> Report:
    runtime = LiteRtRuntime(draft.read_bytes())
    report = _compare(reference, runtime, target, quantize, samples[0] if samples else dead_leaves(*PROBE))
    report.size, report.gpu_rejects = draft.stat().st_size, gpu_delegate.rejects(draft.read_bytes())
    return report


def check_savedmodel(reference: Reference, draft: Path, target: Path, max_pixels: int) -> Report:
    runtime, sample = SavedModelRuntime((draft / "saved_model.pb").read_bytes(), draft), dead_leaves(*PROBE)
    report = _compare(reference, runtime, target, "none", sample)
    report.size = sum(path.stat().st_size for path in draft.rglob("*") if path.is_file())

    small = sample[: min(8, int(max_pixels**0.5)), : min(8, int(max_pixels**0.5))]
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        encoded = tf.compat.v1.saved_model.load(session, ["serve"], str(draft)).signature_def["encoded"]
        feed = {encoded.inputs["image_bytes"].name: [session.run(tf.io.encode_png(small))]}
        result = session.run(tf.io.decode_png(session.run(encoded.outputs["image_bytes"].name, feed)[0]))
    if np.abs(result.astype(int) - runtime(small[None])[0]).max() > 1:
        raise RunError("The export failed its check: its two signatures disagree. Nothing was written.")
    return report


def _compare(reference: Reference, runtime: ExportRuntime, target: Path, quantize: str, sample: np.ndarray) -> Report:
    gaps = []
    sizes = [runtime.size] if runtime.size else [(17, 23), PROBE]
    for height, width in sizes:
        image = np.pad(sample, [(0, height), (0, width), (0, 0)], "symmetric")[None, :height, :width]
        expected = np.clip(reference(image[0]), 0, 255)
        image = np.ascontiguousarray(image, runtime.dtype)
        gaps.append((runtime(image) - expected).ravel())
    start = time.perf_counter()
    runtime(image)
    seconds = time.perf_counter() - start

    gap = np.concatenate(gaps)
    largest, rms = float(np.abs(gap).max()), float(np.sqrt(np.square(gap).mean()))
    if not (largest <= LIMITS[quantize][0] and rms <= LIMITS[quantize][1]):
        raise RunError(
            f"The export failed its check: it differs from Keras by up to {largest:.1f} levels, {rms:.2f} RMS "
            f"(the limits are {LIMITS[quantize][0]} and {LIMITS[quantize][1]}). Nothing was written."
        )
    return Report(target, 0, (height, width), seconds, largest, rms, None)
