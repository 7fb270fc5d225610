from pathlib import Path

import numpy as np
import pytest
from helpers import MOBILE, gap, photo, plain

import sr_keras
from sr_keras import UsageError, presets

GOLDEN = Path(__file__).parent / "stored" / "golden.npz"
FLAT_COLOURS = [*(255 * np.array(corner) for corner in np.ndindex(2, 2, 2)), (128, 128, 128), (30, 90, 200)]


@pytest.fixture(scope="module", params=presets.catalogue())
def preset(request):
    return request.param, sr_keras.load(request.param)


def test_each_preset_gives_its_golden_output(preset):
    name, model = preset
    parameters = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    assert parameters == presets.catalogue()[name]["parameters"]
    assert "mobile" not in name or parameters <= 150_000
    assert gap(plain(model, photo(6, 7, offset=100)), np.load(GOLDEN)[name]) < 0.02


@pytest.mark.parametrize("side", [1, 12])
def test_each_preset_keeps_flat_colour_flat_to_the_corners(preset, side):
    colours = np.array(FLAT_COLOURS, "float32")[:, None, None]
    large = np.asarray(preset[1](np.tile(colours, (1, side, side, 1)))).clip(0, 255)
    assert np.abs(np.round(large) - colours).max() <= 3


def test_the_bundle_is_under_80_megabytes():
    assert sum(path.stat().st_size for path in presets.WEIGHTS.iterdir()) < 80e6


def test_a_family_takes_its_scale_from_the_scale():
    names = [sr_keras.Upscaler("mamnet-photo", scale=scale).label for scale in (2, None)]
    assert names == ["mamnet-photo-x2", "mamnet-photo-x4"]
    with pytest.raises(UsageError, match="x2, x4, not x3"):
        sr_keras.load("mamnet-mobile", 3)


def test_a_run_folder_wins_over_a_preset_of_its_name(small_mamnet, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    for name in (MOBILE, "mamnet-photo-x4", "mamnet-mobile-x4"):
        (tmp_path / name).mkdir()
    for name in (MOBILE, "mamnet-photo-x4"):
        small_mamnet.save(tmp_path / name / "model.keras")
    np.testing.assert_equal(sr_keras.load(MOBILE).arrays(), small_mamnet.arrays())
    assert sr_keras.Upscaler().label == "mamnet-photo-x4"  # Nobody named the folder.
    assert sr_keras.Upscaler("mamnet-mobile-x4").label == "mamnet-mobile-x4"  # It holds no model.
