"""Training and scoring on 16-bit, grey and same-size sets."""

import numpy as np
import pytest
from helpers import gap, photo, save

import sr_keras
from sr_keras import fidelity, images, resize
from sr_keras.data import DEGRADATIONS
from sr_keras.data.crops import Sampler
from sr_keras.data.pool import load_pool
from sr_keras.errors import InputError, UsageError
from sr_keras.evaluation.degrading import Degradation
from sr_keras.evaluation.scoring import open_test_set, score
from sr_keras.levels import Levels


def micrograph(side=48):
    """12-bit grey that uses all of its bits."""
    fine = np.random.default_rng(0).integers(12, size=(side, side), dtype=np.uint16)
    return photo(side, side)[..., 1].astype(np.uint16) * 12 + 500 + fine


def bicubic_score(folder, *words, watch=None):
    degradation = Degradation(words)
    found = open_test_set(folder, 2, degradation)
    names = {"model": "bicubic", "data": "", "scale": 2, "settings": ""}
    return score(lambda pixels: resize.enlarge(pixels, 2), found, degradation, **names, watch=watch)


@pytest.mark.parametrize("degradation", DEGRADATIONS)
def test_deep_patches_are_levelled_and_never_rounded(tmp_path, degradation):
    image = micrograph()
    save(tmp_path / "a.png", image)
    pool = load_pool(tmp_path, [2], 24, degradation)
    lows, highs = Sampler(pool.pairs, 2, 24, 60, degradation).batch(0)
    assert "16-bit grey" in pool.description
    expected = np.sort(Levels.of(image[..., None]).to_network(image), axis=None)
    for low, high in zip(lows, highs, strict=True):
        assert gap(np.sort(high[..., 0], axis=None), expected) == 0
        assert (low != low.round()).mean() > 0.9
        if degradation == "bicubic":
            assert gap(low, resize.shrink(high, 2)) < 1e-3


def test_a_deep_pair_shares_its_inputs_levels_beside_8_bit_images(tmp_path):
    low = micrograph(16)
    save(tmp_path / "deep" / "LR" / "a.png", low)
    save(tmp_path / "deep" / "HR" / "a.png", low.repeat(2, 0).repeat(2, 1) + 30)
    save(tmp_path / "plain" / "a.png", photo(33, 33))
    pool = load_pool([tmp_path / "plain", tmp_path / "deep"], [2], 8)
    lows, highs = Sampler(pool.pairs, 2, 8, 20).batch(0)
    deep = (highs != highs.round()).any(axis=(1, 2, 3))
    assert 0 < deep.sum() < 20
    assert gap(lows[~deep], lows[~deep].round()) == 0
    assert np.abs(highs[deep, ::2, ::2] - lows[deep] - 30 / Levels.of(low[..., None]).step).max() < 1e-3


def test_a_pair_of_two_depths_must_share_its_range(tmp_path):
    low = photo(20, 20)[..., 0]
    save(tmp_path / "LR" / "a.png", low)
    high = low.repeat(2, 0).repeat(2, 1).astype(np.uint16)
    save(tmp_path / "HR" / "a.png", high * 257)
    lows, highs = Sampler(load_pool(tmp_path, [2], 8).pairs, 2, 8, 2).batch(0)
    assert gap(lows, highs[:, ::2, ::2]) == 0
    save(tmp_path / "HR" / "a.png", high * 16)
    with pytest.raises(InputError, match="one has 8 bits and the other 16"):
        load_pool(tmp_path, [2], 8)


@pytest.mark.parametrize("degradation", DEGRADATIONS)
def test_grey_saved_as_rgb_gets_no_colour(tmp_path, degradation):
    save(tmp_path / "a.png", photo(40, 40)[..., [1, 1, 1]])
    for patches in Sampler(load_pool(tmp_path, [2], 8, degradation).pairs, 2, 8, 200, degradation).batch(0):
        assert np.ptp(patches, axis=3).max() == 0


def test_a_grey_set_is_scored_with_grey_noise(tmp_path):
    save(tmp_path / "a.png", photo(40, 40)[..., [1, 1, 1]])
    inputs = []
    result = bicubic_score(tmp_path, "noise:9", "jpeg:80", watch=lambda *seen: inputs.append(seen[2]))
    assert np.ptp(inputs[0], axis=2).max() == 0
    assert "8-bit grey" in result["protocol"]


def test_a_12_bit_set_is_scored_at_its_depth_with_one_peak(tmp_path):
    truths = [micrograph()[..., None], micrograph()[..., None] // 8]
    for name, truth in zip("ab", truths, strict=True):
        save(tmp_path / f"{name}.png", truth[..., 0])
    result = bicubic_score(tmp_path)
    assert "16-bit grey with a peak of 4095" in result["protocol"]
    for image, truth in zip(result["images"], truths, strict=True):
        error = (resize.enlarge(resize.shrink(truth, 2), 2) - truth.astype(float))[2:-2, 2:-2] * 219 / 255
        assert image["psnr"] == pytest.approx(10 * np.log10(4095**2 / np.mean(error**2)), abs=1e-3)
    with pytest.raises(UsageError, match="JPEG holds only 8 bits"):
        bicubic_score(tmp_path, "jpeg:75")


def test_a_16_bit_copy_scores_like_its_original_and_gets_a_sheet(tmp_path, cli):
    save(tmp_path / "8" / "a.png", photo(60, 60))
    images.write(tmp_path / "16" / "a.png", images.Picture(photo(60, 60).astype(np.uint16) * 257))
    plain, deep = (bicubic_score(tmp_path / name, "noise:5") for name in ("8", "16"))
    assert deep["psnr"] == pytest.approx(plain["psnr"], abs=0.1)
    assert deep["ssim"] == pytest.approx(plain["ssim"], abs=0.005)

    sheets = []
    for name in ("8", "16"):
        sheet = tmp_path / f"{name}.png"
        assert cli("evaluate", "--model", "bicubic", "--data", tmp_path / name, "--sheet", sheet)[0] == 0
        sheets.append(images.read(sheet).pixels.astype(int))
    assert np.abs(sheets[0] - sheets[1]).mean() < 1


def test_same_size_pairs_are_shrunk_for_training_and_scoring(tmp_path):
    truth = photo(40, 40)
    soft = resize.blur(truth, 1.5)
    save(tmp_path / "a_HR.png", truth)
    save(tmp_path / "a_LR2.png", soft)
    pool, low = load_pool(tmp_path, [2], 8), resize.shrink(soft, 2)
    assert gap(pool.pairs[0].low_res, low) == 0
    (result,) = sr_keras.evaluate("bicubic", tmp_path, scale=2)
    assert result["psnr"] == fidelity.psnr(fidelity.luma(resize.enlarge(low, 2), 2), fidelity.luma(truth, 2))
    assert "same-size" in pool.description
    assert "same-size" in result["protocol"]
