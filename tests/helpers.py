import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sr_keras
from sr_keras import hardware

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
MOBILE = "mamnet-mobile-x2"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference data is not beside the checkout")
HAS_OPENVINO = bool(importlib.util.find_spec("openvino")) and hardware.backend() == "tensorflow"
FASTEST = "OpenVINO" if HAS_OPENVINO else "Keras"  # The runtime that a functional model must get on a CPU.
needs_openvino = pytest.mark.skipif(not HAS_OPENVINO, reason="OpenVINO has no build for this platform")


def photo(height, width, offset=40):
    whole = np.array(Image.open(ROOT / "examples" / "astronaut.png"))
    return np.pad(whole[offset:, offset:], [(0, height), (0, width), (0, 0)], "symmetric")[:height, :width].copy()


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def gap(a, b):
    a, b = np.asarray(a, float), np.asarray(b, float)
    assert a.shape == b.shape
    return np.abs(a - b).max()


def plain(model, image):
    """The unfolded Keras model's output, clipped but not rounded."""
    return np.asarray(model(image[None].astype("float32")))[0].clip(0, 255)


def tiled(image, model, budget="1K", **options):
    """The unrounded output under a memory budget, by default the smallest."""
    return sr_keras.upscale(image.astype("float32"), model, max_value=255, max_memory=budget, **options)


def randomized(model):
    """Weights under which every path matters, while outputs mostly stay within 0-255."""
    rng, arrays = np.random.default_rng(0), model.arrays()
    for name, array in arrays.items():
        if name.endswith("kernel"):
            gain = {"head": 0.05, "tail": 8, "cnn18": 0.1, "shallow": 0.1}.get(name.split("/")[0], 1)
            arrays[name] = rng.normal(0, gain / np.sqrt(array[..., 0].size), array.shape)
        else:
            arrays[name] = array + rng.normal(0, 0.1, array.shape)
    model.assign(arrays)
    return model


def command(*arguments):
    return [sys.executable, "-m", "sr_keras", *map(str, arguments)]


def run(arguments, check=True, **environment):
    result = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | environment, timeout=1500)
    assert not check or result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result


def python(code, *arguments, **environment):
    return run([sys.executable, "-c", code, *map(str, arguments)], **environment).stdout


def without(folder, *packages):
    """An environment in which `packages` cannot be imported, as if they were not installed."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({packages!r}))\n")
    return {"PYTHONPATH": str(folder)}
