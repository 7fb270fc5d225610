"""Runs a TFLite file on LiteRT's GPU accelerator, in a process of its own: a driver may crash, and it logs freely."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sr_keras.telemetry import import_silently

_PRECISIONS = ("float16", "float32")


class Answer(NamedTuple):
    takes_all: bool  # Whether it leaves no operation to the CPU.
    outputs: dict[str, np.ndarray]  # By precision, if it takes all.


def run(content: bytes, images: np.ndarray) -> Answer | None:
    """None if this machine has no accelerator, or if that fails on this file."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.tflite").write_bytes(content)
        np.save(folder / "images.npy", images)
        code = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import answer; answer(sys.argv[1])"
        subprocess.run([sys.executable, "-c", code, name, *sys.path], capture_output=True, stdin=subprocess.DEVNULL)
        if not (folder / "outputs.npz").exists():
            return None
        with np.load(folder / "outputs.npz") as outputs:
            return Answer(bool(outputs), dict(outputs))


def answer(name: str) -> None:
    """The other process's side of `run`."""
    litert = import_silently("ai_edge_litert.compiled_model")
    folder, gpu = Path(name), litert.HardwareAccelerator.GPU
    content, images = (folder / "model.tflite").read_bytes(), np.load(folder / "images.npy")
    shared = litert.CompiledModel.from_buffer(content, gpu | litert.HardwareAccelerator.CPU)
    outputs = {}
    for precision in _PRECISIONS if shared.is_fully_accelerated() else ():
        options = litert.Options(gpu, gpu_options=litert.GpuOptions(enforce_f32=precision == "float32"))
        model = litert.CompiledModel.from_buffer(content, options=options)
        sources, targets = model.create_input_buffers(0), model.create_output_buffers(0)
        shape = model.get_output_tensor_details("serving_default")["image"]["shape"]
        results = []
        for image in images:
            sources[0].write(image[None])
            model.run_by_index(0, sources, targets)
            results.append(np.reshape(targets[0].read(int(np.prod(shape)), images.dtype.type), shape))
        outputs[precision] = np.concatenate(results)
    np.savez(folder / "outputs.npz", allow_pickle=False, **outputs)
