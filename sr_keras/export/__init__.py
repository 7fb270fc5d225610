"""SavedModel, TFLite and ONNX files, each run in its own runtime and compared with Keras before it is kept."""

import importlib.util
import os
from pathlib import Path
from typing import Any

from sr_keras import __version__, presets, sources
from sr_keras.errors import UsageError, check_choice, check_positive, check_range
from sr_keras.export.job import Job, Report
from sr_keras.files import atomic, check_new

__all__ = ["Report", "export"]

SUFFIXES = {"savedmodel": "", "tflite": ".tflite", "onnx": ".onnx"}  # A SavedModel is a folder.
QUANTIZATIONS = ("none", "float16", "dynamic", "int8", "full-int8")
CALIBRATED = ("int8", "full-int8")
MAX_REQUEST_PIXELS = 2_100_000  # Full HD.
MAX_PSNR_LOSS = 0.3


def export(
    model: Any,
    format: str,
    out: str | Path,
    *,
    scale: int | None = None,
    quantize: str = "none",
    input_size: tuple[int, int] | None = None,
    data: str | Path | None = None,
    max_psnr_loss: float = MAX_PSNR_LOSS,
    max_pixels: int = MAX_REQUEST_PIXELS,
    version: int = 1,
    overwrite: bool = False,
) -> Report:
    """Writes `model` (a name, a path or any Keras model) and checks the result. Needs the TensorFlow backend.

    If the file fails its check, this raises `RunError` and leaves `out` as it was.

    Args:
        format: "savedmodel", "tflite" or "onnx".
        out: A `.tflite` or `.onnx` file, or the folder that a SavedModel goes into as `out/version`.
        quantize: For TFLite: "float16", "dynamic", "int8" or "full-int8".
        input_size: For TFLite and ONNX: a fixed height and width, as GPUs and NPUs need.
        data: Images like those the model will see. A fifth are held out for the check, and the rest calibrate
            "int8" and "full-int8".
        max_psnr_loss: What quantising may cost on the held-out images, in dB.
        max_pixels: A SavedModel refuses requests for more input pixels than this.
    """
    _check_options(format, quantize, input_size, data)
    check_positive(max_pixels=max_pixels, version=version, max_psnr_loss=max_psnr_loss)
    out = Path(out)
    target = _target(out, format, version, overwrite=overwrite)

    import keras

    if keras.backend.backend() != "tensorflow":
        raise UsageError("Exporting needs KERAS_BACKEND=tensorflow.")

    from sr_keras.export import pictures
    from sr_keras.export.formats import FORMATS
    from sr_keras.export.graphs import export_graph
    from sr_keras.graph.contract import measure
    from sr_keras.graph.copying import is_float32, with_policy
    from sr_keras.loading import as_model

    passed = as_model(model, scale)
    preset = sources.resolve(model, scale).preset if isinstance(model, str | os.PathLike) else None
    is_folder = not SUFFIXES[format]
    # On the CPU, where float32 is exact enough to check against.
    with keras.device("cpu:0"):
        in_float32 = passed if is_float32(passed) else with_policy(passed, "float32")
        contract = measure(in_float32)
        job = Job(
            passed=passed,
            model=in_float32,
            contract=contract,
            graph=export_graph(in_float32, contract, any_size=not input_size),
            photos=pictures.read_photos(data, contract.scale) if data else pictures.generated_photos(contract.scale),
            metadata=_metadata(preset, contract.scale, quantize),
            target=target,
            quantize=quantize,
            input_size=input_size,
            max_pixels=max_pixels,
            max_psnr_loss=max_psnr_loss,
        )
        created = target if out.exists() else out  # A failed export leaves no empty folder either.
        with atomic(created, durable=not is_folder) as draft:
            write, check = FORMATS[format]
            write(job, draft / target.relative_to(created))
            return check(job, draft / target.relative_to(created))


def _check_options(format: str, quantize: str, input_size: tuple[int, int] | None, data: object) -> None:
    check_choice("format", format, SUFFIXES)
    check_choice("quantize", quantize, QUANTIZATIONS)
    if input_size is not None:
        if not isinstance(input_size, tuple | list) or len(input_size) != 2:
            raise UsageError(f"`input_size` must be a height and a width, such as (256, 256), got {input_size!r}.")
        for side in input_size:
            check_range("input_size", side, 1, 8192)
    if quantize != "none" and format != "tflite":
        raise UsageError("Only TFLite files are quantised. Pass `--format tflite`, or leave out `--quantize`.")
    if input_size and format == "savedmodel":
        raise UsageError("A SavedModel takes any size. Leave out `--input-size`.")
    if quantize in CALIBRATED and not data:
        raise UsageError(f"{quantize} needs `--data FOLDER`: images like those it will see.")
    if format == "onnx" and not all(map(importlib.util.find_spec, ("tf2onnx", "onnxruntime"))):
        raise UsageError('ONNX needs the `onnx` extra. In the sr-keras checkout, run `pip install ".[onnx]"`.')


def _target(out: Path, format: str, version: int, *, overwrite: bool) -> Path:
    if suffix := SUFFIXES[format]:
        if out.suffix != suffix or out.is_dir():
            raise UsageError(f"`--out` must be a file whose name ends in {suffix}, got {out}.")
        check_new(out, overwrite=overwrite)
        return out
    if out.is_file():
        raise UsageError(f"{out} is a file. Pass a folder as `--out` for a SavedModel.")
    target = out / str(version)
    check_new(target, overwrite=overwrite)
    if target.exists() and not (target / "saved_model.pb").exists():
        raise UsageError(f"{target} is not a SavedModel, so it is not replaced. Pass another `--out` or `--version`.")
    return target


def _metadata(preset: str | None, scale: int, quantize: str) -> dict[str, Any]:
    return {
        "producer": f"sr-keras {__version__}",
        "scale": scale,
        "layout": "RGB, (batch, height, width, 3)",
        "range": [0, 255],
        "quantize": quantize,
        "preset": preset,
        "terms": presets.terms(preset) if preset else None,
    }
