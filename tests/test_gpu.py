"""What happens on a GPU, as far as stand-ins for its driver and TensorFlow's table of kernels can show."""

import csv
import json
import os
import sys

import numpy as np
import pytest
from helpers import gap, photo, python

import sr_keras
from sr_keras import archive, gpu_driver, hardware
from sr_keras.graph.contract import measure
from sr_keras.runtimes import keras_backend
from sr_keras.runtimes.runtime import OutOfMemoryError
from sr_keras.training import devices, settings, start
from sr_keras.training.folder import RunFolder
from sr_keras.training.request import Request
from sr_keras.training.trainer import Trainer

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in driver is a shell script")
WORKING = 'case "$*" in *memory.free*) echo 64;; *) echo "NVIDIA Stand-in 9000, 580.1";; esac'
TINY = {"scale": 2, "blocks": 1, "filters": 16, "patch_size": 8, "batch_size": 4}


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Puts an `nvidia-smi` that runs the given script first on the path."""
    if hardware.accelerators():
        pytest.skip("this machine has a real GPU")

    def install(script=WORKING):
        (tmp_path / "bin").mkdir(exist_ok=True)
        (tmp_path / "bin" / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for name in ("CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS", "XLA_FLAGS", "TF_FORCE_GPU_ALLOW_GROWTH"):
        monkeypatch.delenv(name, raising=False)
    return install


def test_an_unusable_gpu_stops_training_with_the_reason_and_the_cure(driver, cli, photos, tmp_path, monkeypatch):
    log = "I0000 dso_loader.cc:73] Could not load dynamic library 'libcudnn.so.9'; dlerror: no such file"
    monkeypatch.setitem(gpu_driver._LIST_GPUS, "tensorflow", f"import sys; print({log!r}, file=sys.stderr)")
    driver()
    status, _, errors = cli("train", "--data", photos, "--out", tmp_path / "run")
    assert (status, errors.count("\n")) == (1, 1)
    assert all(part in errors for part in ("Stand-in 9000", "'libcudnn.so.9'", "[and-cuda]", "--device cpu"))
    assert not (tmp_path / "run").exists()
    assert devices.Devices("cpu").names == ["cpu:0"]

    driver("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18")
    with pytest.raises(sr_keras.RunError, match="version mismatch"):
        devices.Devices()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert not devices.Devices().accelerated
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    driver("echo 'No devices were found'; exit 6")
    assert not devices.Devices().accelerated


def test_an_unusable_gpu_is_looked_into_once(driver):
    code = """
from sr_keras import hardware
hardware.accelerators = lambda: print("imported") or []
print(hardware.has_usable_gpu())
"""
    driver()
    assert [python(code).split() for _ in range(2)] == [["imported", "False"], ["False"]]
    assert "imported" in python(code, LD_LIBRARY_PATH="/opt/new-cuda")
    driver(WORKING.replace("580.1", "590.0"))
    assert python(code.replace("or []", "or ['gpu:0']")).split() == ["imported", "True"]
    assert "imported" not in python(code, CUDA_VISIBLE_DEVICES="")


def test_importing_sets_memory_growth_and_cuda_graphs(driver):
    code = "import os, sr_keras; print(os.getenv('TF_FORCE_GPU_ALLOW_GROWTH'), os.getenv('XLA_FLAGS'))"
    driver()
    graphs = "--xla_gpu_enable_command_buffer=+CONVOLUTION"
    assert python(code).split() == ["true", graphs, "--xla_gpu_graph_min_graph_size=1"]
    own = {"TF_FORCE_GPU_ALLOW_GROWTH": "false", "XLA_FLAGS": "--xla_gpu_graph_min_graph_size=5"}
    assert python(code, **own).split() == ["false", graphs, own["XLA_FLAGS"]]


def resolved(request, machine, tmp_path):
    first = start.find_start(request, RunFolder(tmp_path), {})
    return first, settings.resolve(request, first, None, machine, {})


@pytest.mark.parametrize("count", [1, 3, 6, 7, 8])
def test_the_default_batch_suits_any_number_of_gpus(monkeypatch, tmp_path, count):
    monkeypatch.setattr(hardware, "accelerators", lambda: [f"gpu:{index}" for index in range(count)])
    requests = (Request([], network={"blocks": 1, "filters": 1}, recipe=recipe) for recipe in ("fast", "paper"))
    fast, paper = (resolved(request, devices.Devices(), tmp_path)[1] for request in requests)
    assert (fast.batch_size, fast.precision) == (20 * count, "float16")
    assert paper.batch_size in range(16, 16 + count)
    assert paper.batch_size % count == 0
    assert not devices.Devices("cpu").accelerated


@pytest.fixture
def as_on_one_gpu(monkeypatch):
    options = {"jit_compile": True, "steps_per_execution": 5}
    monkeypatch.setattr(devices.Devices, "compile_options", lambda self: options)


@pytest.mark.both_backends
def test_an_odd_length_keeps_its_steps_per_call(photos, tmp_path, as_on_one_gpu):
    steps = []
    options = {"steps": 11, "progress": lambda progress: steps.append(progress.step)}
    sr_keras.train("mamnet", photos, out=tmp_path, **options, **TINY)
    assert steps == [5, 10, 11]
    assert archive.load(archive.checkpoints(tmp_path)[0])[1]["optimizer/iteration"] == 11


def test_cwsr_trains_under_xla_in_float16(photos, tmp_path, as_on_one_gpu, monkeypatch):
    monkeypatch.setattr("sr_keras.models.cwsr.network.WIDTHS", (16,))
    options = {"scale": 2, "levels": 1, "patch_size": 8, "batch_size": 4, "precision": "float16"}
    model = sr_keras.train("cwsr", photos, out=tmp_path, steps=5, **options)
    assert all(model.arrays()[f"{name}kernel"].any() for name in ("cnn18/", "shallow/", "non_local/out_"))
    last = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))[-1]
    terms = float(last["shallow_image"]) + float(last["deep_image"])
    assert float(last["loss"]) == pytest.approx(2 * terms, rel=1e-3)
    assert json.loads((tmp_path / "settings.json").read_text())["precision"] == "float16"


def pieces(runtime, image):
    blocks = list(runtime.blocks(image, 2**32, lambda share: None))
    whole = np.zeros((2 * len(image), 2 * image.shape[1], 3), "uint8")
    for top, left, block in blocks:
        whole[top : top + len(block), left : left + block.shape[1]] = block
    return len(blocks), whole


def test_inference_fits_the_devices_memory(driver, monkeypatch, small_mamnet):
    import tensorflow as tf

    image = photo(150, 200)
    runtime = keras_backend.KerasRuntime(small_mamnet, measure(small_mamnet), "float32")
    count, expected = pieces(runtime, image)
    assert count == 1

    driver(WORKING.replace("64", "5"))
    monkeypatch.setattr(tf.config.experimental, "get_memory_info", lambda _: {"peak": 2**21, "current": 2**20})
    monkeypatch.setattr(hardware, "accelerators", lambda: ["gpu:0"])
    runtime = keras_backend.KerasRuntime(small_mamnet, measure(small_mamnet), "float32")
    assert runtime._working_memory(2**32) == 3 * 2**20
    count, tiled = pieces(runtime, image)
    assert count > 1
    assert gap(tiled, expected) <= 1


def test_running_out_of_memory_gives_smaller_tiles(monkeypatch, small_mamnet):
    import tensorflow as tf

    most_pixels, compile_function = [10**9], keras_backend.compile_function

    def on_a_small_device(*arguments, **options):
        function = compile_function(*arguments, **options)

        def call(*arrays):
            if any(array.ndim == 4 and array[0, ..., 0].size > most_pixels[0] for array in arrays):
                raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")
            return function(*arrays)

        return call

    monkeypatch.setattr(keras_backend, "compile_function", on_a_small_device)
    image = photo(150, 200)
    runtime = keras_backend.KerasRuntime(small_mamnet, measure(small_mamnet), "float32")
    _, expected = pieces(runtime, image)
    most_pixels[0] = 100**2
    assert gap(pieces(runtime, image)[1], expected) <= 1
    most_pixels[0] = 4
    with pytest.raises(OutOfMemoryError):
        pieces(runtime, image)


def without_kernel(function, device):
    """The operations in a traced function, with their types, that TensorFlow cannot run on `device`."""
    from tensorflow.python.framework import kernels

    def accepts(kernel, node):
        allowed = {own.name: own.allowed_values.list.type for own in kernel.constraint}
        types = {name: node.attr[name].list.type or [node.attr[name].type] for name in allowed}
        return all(dtype in allowed[name] for name in allowed for dtype in types[name] if dtype)

    graph = function.graph.as_graph_def()
    device_types = ("GPU", "DEFAULT") if device == "GPU" else (device,)
    missing, registered = set(), {}
    for node in [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]:
        if node.op not in registered:
            registered[node.op] = kernels.get_registered_kernels_for_op(node.op).kernel
        own = [kernel for kernel in registered[node.op] if kernel.device_type in device_types]
        if node.op != "Placeholder" and not any(accepts(kernel, node) for kernel in own):
            missing.add((node.op, str(node.attr.get("T", "")).strip()))
    return missing


@pytest.fixture(scope="module")
def tf():
    import tensorflow as tf

    if not tf.test.is_built_with_cuda():
        pytest.skip("this TensorFlow has no table of GPU kernels")
    tf.function(lambda x: x + 1, jit_compile=True)(tf.ones(1))  # XLA registers its kernels on first use.
    return tf


def test_the_kernel_check_can_fail(tf):
    shuffle = tf.function(lambda image: tf.nn.depth_to_space(image, 2))
    assert without_kernel(shuffle.get_concrete_function(tf.TensorSpec((1, 2, 2, 4), "uint8")), "GPU")


@pytest.mark.parametrize(
    ("kind", "network", "patch_size"), [("mamnet", {"blocks": 1, "margin": 2}, 32), ("cwsr", {"levels": 2}, 60)]
)
def test_every_operation_has_a_gpu_kernel(tf, monkeypatch, tmp_path, kind, network, patch_size):
    monkeypatch.setattr("sr_keras.models.cwsr.network.WIDTHS", (16, 16))
    monkeypatch.setattr(hardware, "accelerators", lambda: ["gpu:0"])
    first, own = resolved(Request([], kind, [2], network, patch_size=patch_size), devices.Devices(), tmp_path)
    batch = tuple(tf.TensorSpec((own.batch_size, side, side, 3)) for side in (patch_size, 2 * patch_size))
    compiled = [tf.function(Trainer(first, own).train_step, autograph=False).get_concrete_function(batch)]

    functions, compile_function = [], keras_backend.compile_function
    monkeypatch.setattr(
        keras_backend, "compile_function", lambda *a, **k: functions.append(compile_function(*a, **k)) or functions[-1]
    )
    runtime = keras_backend.KerasRuntime(first.model, measure(first.model), "float16")
    compiled.append(functions[0].get_concrete_function())
    for stage in range(len(runtime.plan.stages)):
        runtime._compile(stage, "uint8")

    for function in compiled:
        assert without_kernel(function, "XLA_GPU_JIT") == set()
    for function in [compiled[0], *(function.get_concrete_function() for function in functions[::2])]:
        assert without_kernel(function, "GPU") == set()
