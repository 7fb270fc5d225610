"""Each fast path against the plain model, and the cache of converted models."""

import numpy as np
import pytest
from helpers import MOBILE, command, gap, photo, plain, python, run, save, without

import sr_keras
from sr_keras import images
from sr_keras.runtimes import keras_runtime
from sr_keras.runtimes.cache import ModelCache

IMAGE = photo(33, 40)


def rms(a, b):
    return np.sqrt(np.mean((a - b.astype(float)) ** 2))


@pytest.mark.parametrize("name", [MOBILE, "cwsr1-x2"])
@pytest.mark.parametrize(("precision", "limit"), [("float32", 0.3), ("auto", 0.5), ("int8", 1.2)])
def test_precisions(name, precision, limit):
    model = sr_keras.load(name)
    for image in (IMAGE, IMAGE[:1, :1], IMAGE[:1], IMAGE[:, :1]):
        assert rms(sr_keras.upscale(image, name, precision=precision), plain(model, image)) < limit * (
            1 if image is IMAGE else 4
        )


@pytest.mark.parametrize("accelerated", [False, True])
def test_the_keras_runtime_traces_once_and_agrees_under_xla(small_mamnet, monkeypatch, accelerated):
    monkeypatch.setattr(keras_runtime, "accelerators", lambda: ["gpu:0"] * accelerated)
    runtime, traces = keras_runtime.KerasRuntime(small_mamnet, "float32", None), []
    finish = type(runtime._staged.lean).finish
    monkeypatch.setattr(type(runtime._staged.lean), "finish", lambda *a: traces.append(1) or finish(*a))
    for image in (IMAGE[:1, :1], IMAGE[:7], IMAGE, IMAGE, IMAGE):
        ((_, _, block),) = runtime.blocks(image, 2**30, lambda _: None)
        assert gap(block, plain(small_mamnet, image)) < 0.51
    assert len(traces) == 1 + accelerated


def test_a_second_run_needs_no_tensorflow_and_sends_no_telemetry(tmp_path):
    code = """
import sys, sr_keras
sr_keras.upscale(sys.argv[1], "mamnet-mobile-x4", overwrite=True)
print([name for name in ("tensorflow", "openvino_telemetry") if name in sys.modules])
"""
    source = save(tmp_path / "a.png", IMAGE)
    runs = [python(code, source, SR_KERAS_CACHE=str(tmp_path / "cache")).strip() for _ in range(2)]
    assert runs == ["['tensorflow']", "[]"]


@pytest.mark.parametrize("limit", ["no openvino", "AVX2"])
def test_other_machines(tmp_path, limit):
    environment = without(tmp_path / "site", "openvino") if limit != "AVX2" else {"ONEDNN_MAX_CPU_ISA": limit}
    source = save(tmp_path / "a.png", IMAGE)
    result = run(command("upscale", source, "--model", MOBILE, "-o", tmp_path / "b.png"), **environment)
    assert result.stderr == ""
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
