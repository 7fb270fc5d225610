"""Runs a fresh export in its real runtime, beside the Keras model that it came from."""

import math
import time
from typing import NamedTuple

import numpy as np

from sr_keras import fidelity
from sr_keras.errors import RunError
from sr_keras.export import pictures
from sr_keras.export.job import Job, Report
from sr_keras.graph.contract import predict_any_size
from sr_keras.runtimes.exports import ExportRuntime
from sr_keras.synthetic import dead_leaves


class Limits(NamedTuple):
    """How far a picture may be from the model's own, in levels."""

    flat: float  # Anywhere in a flat colour.
    largest: float  # Anywhere in another picture.
    rms: float


LIMITS = {
    "none": Limits(1, 1, 0.5),
    "float16": Limits(1, 3, 0.5),
    "dynamic": Limits(3, 64, 4),
    "int8": Limits(3, 96, 6),
    "full-int8": Limits(3, 96, 6),
}
_HALF_PRECISION = Limits(4, 16, 1.5)  # Added for a model whose own output is rounded to half precision on the way.
_TIMED_SIDE = 128


def check_runtime(job: Job, runtime: ExportRuntime, size: int) -> Report:
    """Raises `RunError` unless `runtime` gives the model's pictures. `size` is the export's, for the report."""
    limits = LIMITS[job.quantize]
    flats = pictures.flat_colours()
    photos = {f"held-out photo {number}": photo for number, photo in enumerate(job.photos.held_out, 1)}
    images = flats | pictures.drawings() | {name: photo.low_res for name, photo in photos.items()}

    gaps, outputs = {}, {}
    for name, image in images.items():
        image = pictures.resized(image, *_size_for(runtime, *image.shape[:2]))
        exported = runtime(np.ascontiguousarray(image[None], runtime.dtype))[0].astype(np.float32)
        expected = predict_any_size(job.model, job.contract, image).clip(0, 255)
        gaps[name], outputs[name] = _gap(job, name, exported, expected, limits), (expected, exported)
        if job.passed is not job.model:
            in_half = predict_any_size(job.passed, job.contract, image).clip(0, 255)
            gaps[name] = _gap(job, name, exported, in_half, Limits(*np.add(limits, _HALF_PRECISION)))

    loss = None
    if job.is_quantized:
        loss = _psnr_loss([(photo.high_res, *outputs[name]) for name, photo in photos.items()])
        if not loss <= job.max_psnr_loss:
            raise failure(
                f"{job.quantize} loses {loss:.2f} dB on held-out photos, and the limit is {job.max_psnr_loss} dB",
                "Pass a milder `--quantize`, or raise `--max-psnr-loss`.",
            )

    timed = pictures.resized(dead_leaves(32, 32), *_size_for(runtime, _TIMED_SIDE, _TIMED_SIDE))
    every_gap = np.concatenate([gap.ravel() for gap in gaps.values()])
    return Report(
        path=job.target,
        size=size,
        probe=timed.shape[:2],
        seconds=_latency(runtime, timed),
        largest_difference=float(every_gap.max()),
        rms_difference=_rms(every_gap),
        flat_difference=max(float(gaps[name].max()) for name in flats),
        psnr_loss=loss,
    )


def failure(fault: str, cure: str = "") -> RunError:
    return RunError(f"The export failed its check: {fault}. Nothing was written. {cure}".strip())


def _size_for(runtime: ExportRuntime, height: int, width: int) -> tuple[int, int]:
    """The nearest size that the file takes."""
    if runtime.max_pixels and height * width > runtime.max_pixels:
        side = math.isqrt(runtime.max_pixels)
        return min(height, side), min(width, side)
    return runtime.size or (height, width)


def _gap(job: Job, name: str, exported: np.ndarray, expected: np.ndarray, limits: Limits) -> np.ndarray:
    if exported.shape != expected.shape:
        raise failure(f"it gives the shape {exported.shape} where Keras gives {expected.shape}")
    gap = np.abs(exported - expected)
    is_flat = name.startswith("flat")
    # A flat colour is judged in the whole levels that a viewer sees.
    largest = float(np.abs(exported.round() - expected.round()).max() if is_flat else gap.max())
    largest_limit, rms_limit = (limits.flat, limits.flat) if is_flat else (limits.largest, limits.rms)
    if not (largest <= largest_limit and _rms(gap) <= rms_limit):
        raise failure(
            f"on {name} it differs from Keras by up to {largest:.1f} levels, {_rms(gap):.2f} RMS "
            f"(the limits are {largest_limit:g} and {rms_limit:g})",
            "Pass a milder `--quantize`." if job.is_quantized else "",
        )
    return gap


def _rms(gap: np.ndarray) -> float:
    return float(np.sqrt(np.square(gap).mean()))


def _psnr_loss(cases: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> float:
    """From each photo's truth, the model's output and the export's. All pixels are scored together, so that a
    patch of empty sky, whose PSNR is huge, does not decide the result.
    """
    lumas = []
    for images in cases:
        height, width = (min(image.shape[axis] for image in images) for axis in (0, 1))
        lumas.append([fidelity.luma(image[:height, :width].round()).ravel() for image in images])
    truth, expected, exported = np.concatenate(lumas, axis=1)
    # No 8-bit picture is closer to the truth than its own rounding allows.
    expected_error, exported_error = (max(_rms(own - truth), 12**-0.5) for own in (expected, exported))
    return 20 * math.log10(exported_error / expected_error)


def _latency(runtime: ExportRuntime, image: np.ndarray) -> float:
    batch = np.ascontiguousarray(image[None], runtime.dtype)
    runtime(batch)
    start = time.perf_counter()
    runtime(batch)
    return time.perf_counter() - start
