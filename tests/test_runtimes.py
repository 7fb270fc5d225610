"""Each fast path against the plain model, and the cache of converted models."""

import keras
import numpy as np
import pytest
import toys
from helpers import FASTEST, MOBILE, command, gap, needs_openvino, photo, plain, python, run, save, without

import sr_keras
from sr_keras import hardware, images
from sr_keras.cli import main
from sr_keras.graph import stage_functions
from sr_keras.graph.contract import measure
from sr_keras.runtimes import probing
from sr_keras.runtimes.cache import ModelCache
from sr_keras.runtimes.keras_backend import KerasRuntime

IMAGE = photo(33, 40)


def rms(a, b):
    return np.sqrt(np.mean((a - b.astype(float)) ** 2))


@pytest.mark.parametrize("name", [MOBILE, "cwsr1-x2"])
@pytest.mark.parametrize(
    ("precision", "limit"), [("float32", 0.3), ("auto", 0.5), pytest.param("int8", 1.2, marks=needs_openvino)]
)
def test_precisions(name, precision, limit):
    model, upscaler = sr_keras.load(name), sr_keras.Upscaler(name, precision=precision)
    assert upscaler.runtime().name == FASTEST
    assert upscaler.runtime().precision == (hardware.fastest_dtype() if precision == "auto" else precision)
    assert rms(upscaler(IMAGE), plain(model, IMAGE)) < limit
    for sliver in (IMAGE[:1, :1], IMAGE[:1], IMAGE[:, :1]):
        assert rms(upscaler(sliver), plain(model, sliver)) < 4 * limit


@pytest.mark.parametrize("on_gpu", [False, True])
def test_the_keras_runtime_traces_once_and_agrees_under_xla(small_mamnet, monkeypatch, on_gpu):
    traces, to_uint8 = [], stage_functions.to_uint8
    monkeypatch.setattr(hardware, "accelerators", lambda: ["gpu:0"] * on_gpu)
    monkeypatch.setattr(stage_functions, "to_uint8", lambda levels: traces.append(1) or to_uint8(levels))
    runtime = KerasRuntime(small_mamnet, measure(small_mamnet), "float32")
    for image in (IMAGE[:1, :1], IMAGE[:7], IMAGE, IMAGE, IMAGE):
        assert gap(runtime.one_pass(image), plain(small_mamnet, image)) < 0.51
    assert len(traces) == 1 + on_gpu


@pytest.mark.both_backends
def test_the_keras_runtime_runs_any_functional_model_in_half_precision():
    model = toys.rcan()
    runtime = KerasRuntime(model, measure(model), "float16")
    assert gap(runtime.one_pass(IMAGE), plain(model, IMAGE)) < 1
    assert model.layers[2].compute_dtype == "float32"


def test_a_runtime_that_gives_another_picture_is_not_used(monkeypatch):
    monkeypatch.setitem(probing._LIMITS, "float32", -1)
    upscaler = sr_keras.Upscaler(toys.edsr(blocks=1), precision="float32")
    assert upscaler.runtime().name == "the model's own call"


def test_an_upscaler_keeps_the_model_that_it_started_with(small_mamnet, tmp_path):
    path, other = tmp_path / "model.keras", toys.edsr(blocks=1)
    small_mamnet.save(path)
    early = sr_keras.Upscaler(path, precision="float32")
    other.save(path)
    assert gap(early(IMAGE), plain(small_mamnet, IMAGE)) < 0.51
    assert gap(sr_keras.upscale(IMAGE, path, precision="float32"), plain(other, IMAGE)) < 0.51


@keras.saving.register_keras_serializable("toys")
class Gain(keras.layers.Layer):
    def call(self, features):
        return features * 2


def test_a_users_own_code_is_never_cached_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("SR_KERAS_CACHE", str(tmp_path / "cache"))
    toys.around(Gain()).save(tmp_path / "model.keras")
    assert sr_keras.Upscaler(tmp_path / "model.keras").runtime().name == FASTEST
    assert not (tmp_path / "cache").exists()


@needs_openvino
def test_a_second_run_needs_no_tensorflow_and_leaves_the_host_alone(tmp_path):
    code = """
import sys, sr_keras
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as threads:  # All four meet a package that has loaded nothing yet.
    enlarge = lambda i: sr_keras.upscale(sys.argv[1], "mamnet-mobile", output=f"{sys.argv[1]}{i}.png", overwrite=True)
    list(threads.map(enlarge, range(4)))
print([name for name in ("tensorflow", "openvino_telemetry") if name in sys.modules])

import openvino, types
sys.modules["openvino.tools.ovc"] = types.SimpleNamespace(convert_model="the converter")  # A stand-in.
print(openvino.convert_model)
"""
    source = save(tmp_path / "a.png", IMAGE)
    runs = [python(code, source, SR_KERAS_CACHE=str(tmp_path / "cache")).splitlines() for _ in range(2)]
    assert runs == [["['tensorflow']", "the converter"], ["[]", "the converter"]]


@needs_openvino
def test_a_first_use_says_once_that_it_is_preparing(capfd, tmp_path):
    toys.seeded(toys.edsr(blocks=0, filters=4)).save(tmp_path / "model.keras")
    arguments = ["upscale", save(tmp_path / "a.png", IMAGE), "--model", tmp_path / "model.keras", "--overwrite"]
    assert main(list(map(str, arguments))) == 0
    assert capfd.readouterr().err.count("Preparing") == 1
    assert run(command(*arguments)).stderr == ""


@pytest.mark.parametrize(("limit", "expected"), [("no openvino", "Keras"), ("AVX2", FASTEST)])
def test_other_machines(tmp_path, limit, expected):
    environment = without(tmp_path / "site", "openvino") if limit != "AVX2" else {"ONEDNN_MAX_CPU_ISA": limit}
    code = """
import sys, sr_keras, sr_keras.cli
assert not sr_keras.cli.main(sys.argv[1:])
runtime = sr_keras.Upscaler(sys.argv[4]).runtime()
print(runtime.name, runtime.precision)
"""
    source = save(tmp_path / "a.png", IMAGE)
    output = python(code, "upscale", source, "--model", MOBILE, "-o", tmp_path / "b.png", **environment)
    assert f"{expected} {'float32' * (limit == 'AVX2')}" in output
    assert rms(images.read(tmp_path / "b.png").pixels, plain(sr_keras.load(MOBILE), IMAGE)) < 0.5


def test_a_damaged_or_unwritable_cache_is_no_error(tmp_path, monkeypatch):
    monkeypatch.setenv("SR_KERAS_CACHE", str(tmp_path))
    assert ModelCache("key").get("part", lambda: b"first", bytes) == b"first"
    assert ModelCache("key").get("part", lambda: b"second", bytes) == b"first"
    (stored,) = tmp_path.rglob("part")
    stored.write_bytes(stored.read_bytes()[1:])
    assert ModelCache("key").get("part", lambda: b"third", bytes) == b"third"
    monkeypatch.setenv("SR_KERAS_CACHE", str(stored))
    assert ModelCache("key").get("part", lambda: b"fourth", bytes) == b"fourth"
