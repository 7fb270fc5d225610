import json
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import gap, photo, plain

import sr_keras
from sr_keras import presets
from sr_keras.errors import InputError

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("name", presets.catalogue())
def test_each_preset_gives_its_golden_output(name):
    model, preset = sr_keras.load(name), presets.catalogue()[name]
    assert sum(int(np.prod(weight.shape)) for weight in model.trainable_weights) == preset["parameters"]
    assert gap(plain(model, photo(6, 7, offset=100)), np.load(STORED / "golden.npz")[name]) < 0.02
    assert "mobile" not in name or preset["parameters"] <= 150_000


def test_the_bundle_is_under_25_megabytes():
    assert sum(path.stat().st_size for path in presets.WEIGHTS.iterdir()) < 25e6


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_default_preset_keeps_flat_colour_flat(scale):
    for colour in [(0, 0, 0), (255, 255, 255), (128, 128, 128), (255, 0, 0), (30, 90, 200)]:
        large = sr_keras.upscale(np.full((24, 24, 3), colour, np.uint8), scale=scale)
        assert gap(large, np.full_like(large, colour)) <= 1


def test_a_damaged_file_is_named(small_mamnet, tmp_path):
    small_mamnet.save(path := tmp_path / "model.keras")
    content = path.read_bytes()
    for damaged in (content[:-100], content[:30_000] + bytes(64) + content[30_064:], b"", b"text"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            sr_keras.load(path)


def test_loading_runs_no_code(small_mamnet, tmp_path):
    marker = tmp_path / "ran"
    hostile = keras.layers.Lambda(eval(f"lambda x: (open({str(marker)!r}, 'w'), x)[1]"), output_shape=(1,))
    keras.Sequential([keras.Input((1,)), hostile]).save(path := tmp_path / "foreign.keras")
    marker.unlink(missing_ok=True)
    with pytest.raises(InputError, match="not an sr-keras"):
        sr_keras.load(path)

    small_mamnet.save(tmp_path / "ours.keras")
    with zipfile.ZipFile(tmp_path / "ours.keras") as ours, zipfile.ZipFile(path, "w") as forged:
        config = json.loads(ours.read("config.json"))
        config["config"]["blocks"] = keras.saving.serialize_keras_object(hostile)
        forged.writestr("config.json", json.dumps(config))
    with pytest.raises(InputError, match="damaged"):
        sr_keras.load(path)
    assert not marker.exists()


def test_files_stored_in_format_1_still_open(tmp_path):
    golden = np.load(STORED / "golden.npz")
    for name, model in (("stored keras", STORED / "mamnet-1.keras"), ("stored run", STORED / "run-1")):
        assert gap(plain(sr_keras.load(model), photo(6, 7, offset=100)), golden[name]) < 0.02
    # A `.keras` file finds a layer's weights by its class and its place among the layers.
    layout = [[type(layer).__name__, layer.name] for layer in sr_keras.cwsr(levels=2).layers if layer.weights]
    assert layout == json.loads((STORED / "cwsr-1-layers.json").read_text())
