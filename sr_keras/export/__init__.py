"""SavedModel and TFLite files, each run in its own runtime and compared with Keras before it is kept."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sr_keras.errors import UsageError, check_choice, check_positive
from sr_keras.files import atomic, check_new

QUANTIZATIONS = ("none", "float16", "dynamic", "int8")
MAX_PIXELS = 2_100_000  # Full HD.


@dataclass
class Report:
    path: Path
    size: int
    probe: tuple[int, int]  # The height and width that were timed.
    seconds: float
    largest_difference: float  # From Keras, in levels of 0-255.
    rms_difference: float
    gpu_rejects: list[str] | None  # For TFLite: what would keep parts of it off the GPU delegate.


def export(
    model: Any,
    format: str,
    out: str | Path,
    *,
    scale: int | None = None,
    quantize: str = "none",
    input_size: tuple[int, int] | None = None,
    data: str | Path | None = None,
    max_pixels: int = MAX_PIXELS,
    version: int = 1,
    overwrite: bool = False,
) -> Report:
    """Writes `model` (a name, a path or any Keras model) as "savedmodel" or "tflite". Needs the TensorFlow backend.

    A SavedModel goes to `out/version`, and its `encoded` signature refuses images over `max_pixels`.
    `quantize`, `input_size` (height, width) and `data`, which calibrates int8, are for TFLite.
    If the file fails its check, this raises `RunError` and leaves `out` as it was.
    """
    check_choice("format", format, ("savedmodel", "tflite"))
    check_choice("quantize", quantize, QUANTIZATIONS)
    check_positive(max_pixels=max_pixels, version=version, input_size=input_size and min(input_size))
    if format == "savedmodel" and (quantize != "none" or input_size):
        raise UsageError("`quantize` and `input_size` are for TFLite.")
    if (quantize == "int8") != (data is not None):
        raise UsageError("int8 is calibrated on `data`, a set of images like those it will see; nothing else is.")
    out = Path(out)
    target = _target(out, format, version, overwrite=overwrite)

    import keras

    from sr_keras.export import checking, savedmodel, tflite
    from sr_keras.export.graphs import export_graph
    from sr_keras.graph.contract import measure, predict_any_size
    from sr_keras.graph.copying import is_float32, with_policy
    from sr_keras.graph.keras_internals import is_functional
    from sr_keras.loading import as_model

    if keras.backend.backend() != "tensorflow":
        raise UsageError("Exporting needs KERAS_BACKEND=tensorflow.")
    model = as_model(model, scale)
    if not is_float32(model):
        model = with_policy(model, "float32")
    contract = measure(model)
    graph = export_graph(model, contract)
    if quantize == "int8" and not is_functional(model):
        raise UsageError("int8 needs a functional model, and this one has a `call` of its own. Use --quantize dynamic.")
    reference = partial(predict_any_size, model, contract)
    whole = target if format == "tflite" or out.exists() else out
    # On the CPU, where float32 is exact enough to check against.
    with keras.device("cpu:0"), atomic(whole, durable=format == "tflite") as draft:
        draft = draft / target.relative_to(whole)
        if format == "savedmodel":
            savedmodel.write(graph, draft, max_pixels)
            return checking.check_savedmodel(reference, draft, target, max_pixels)
        samples = tflite.calibration_images(data, contract.scale) if data else []
        draft.write_bytes(tflite.convert(graph, quantize, input_size, samples))
        return checking.check_tflite(reference, draft, target, quantize, samples)


def _target(out: Path, format: str, version: int, *, overwrite: bool) -> Path:
    if format == "tflite" and (out.suffix != ".tflite" or out.is_dir()):
        raise UsageError(f"A TFLite export is a file whose name ends in .tflite, got {out}.")
    if format == "savedmodel" and out.is_file():
        raise UsageError(f"{out} is a file, and a SavedModel is a folder.")
    target = out if format == "tflite" else out / str(version)
    check_new(target, overwrite=overwrite)
    if format == "savedmodel" and target.exists() and not (target / "saved_model.pb").exists():
        raise UsageError(f"{target} is not a SavedModel, so it is not replaced.")
    return target
