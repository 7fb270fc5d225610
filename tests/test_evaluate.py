import functools
import hashlib
import http.server
import json
import threading

import numpy as np
import pytest
from helpers import MOBILE, photo, save

import sr_keras
from sr_keras import fidelity, images, resize
from sr_keras.data import benchmarks
from sr_keras.data.pairs import Pair
from sr_keras.errors import InputError, UsageError
from sr_keras.evaluation.degrading import Degradation
from sr_keras.evaluation.scoring import open_test_set, score


def test_several_models_in_one_table_with_json_and_a_sheet(cli, photos, tmp_path):
    outputs = ("--json", tmp_path / "scores.json", "--sheet", tmp_path / "sheet.png")
    status, table, _ = cli("evaluate", "--model", "bicubic", MOBILE, "--data", photos, "--pooling", "local", *outputs)
    bicubic, model = json.loads((tmp_path / "scores.json").read_text())
    assert status == 0
    assert list(model) == ["model", "data", "scale", "protocol", "psnr", "ssim", "images"]
    assert model["psnr"] > bicubic["psnr"] + 1
    assert f"{model['psnr']:.3f}" in table
    assert "2 px shaved" in table
    assert "pooling: local" in table
    assert images.read(tmp_path / "sheet.png").pixels.std() > 10

    truth = photo(72, 90, offset=0)
    expected = fidelity.psnr(fidelity.luma(resize.enlarge(resize.shrink(truth, 2), 2), 2), fidelity.luma(truth, 2))
    assert bicubic["images"][0] == {"name": "0.png", "psnr": expected, "ssim": pytest.approx(0.9, abs=0.1)}


def test_a_sets_own_low_resolution_files_are_used_and_checked(tmp_path):
    save(tmp_path / "HR" / "a.png", np.full((41, 40, 3), 100, np.uint8))
    save(tmp_path / "LR_bicubic" / "X2" / "ax2.png", np.full((20, 20, 3), 110, np.uint8))
    (result,) = sr_keras.evaluate("bicubic", tmp_path, scale=2)
    assert result["psnr"] == pytest.approx(20 * np.log10(255 / (10 * 219 / 255)), abs=1e-3)
    save(tmp_path / "LR_bicubic" / "X2" / "ax2.png", photo(19, 20))
    with pytest.raises(InputError, match="mismatched pair"):
        sr_keras.evaluate("bicubic", tmp_path, scale=2)


def test_degrading_lowers_the_score_and_is_named(photos):
    (clean,) = sr_keras.evaluate("bicubic", photos, scale=2)
    cases = {"jpeg:50": "JPEG quality 50", "noise:10": "noise of 10", "bilinear": "bilinear", "blur:1.5": "blur of 1.5"}
    for word, named in cases.items():
        (result,) = sr_keras.evaluate("bicubic", photos, scale=2, degrade=[word])
        assert result["psnr"] < clean["psnr"] - 0.3
        assert named in result["protocol"]
    with pytest.raises(UsageError, match="jpeg:QUALITY"):
        sr_keras.evaluate("bicubic", photos, degrade=["jpeg:101"])


def test_the_registry_lists_whole_sets():
    assert [len(benchmarks.hashes(name)) for name in benchmarks.FOLDERS] == [5, 14, 100, 100]


def test_a_set_is_downloaded_once_and_checked(tmp_path, monkeypatch, cli):
    served = save(tmp_path / "server" / benchmarks.FOLDERS["set5"] / "a.png", photo(40, 40))
    content = served.read_bytes()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "server")
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("SR_KERAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(benchmarks, "SOURCE", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(benchmarks, "hashes", lambda _: {"a.png": hashlib.sha256(content).hexdigest()})
    try:
        served.write_bytes(content + b"tampered")
        with pytest.raises(InputError, match="did not match its hash"):
            benchmarks.fetch("set5")
        served.write_bytes(content)
        (cached,) = benchmarks.fetch("set5")
    finally:
        server.shutdown()
        server.server_close()
    assert cli("evaluate", "--model", "bicubic", "--data", "Set5")[0] == 0
    cached.unlink()
    status, _, errors = cli("evaluate", "--model", "bicubic", "--data", "set5")
    assert status == 1
    assert f"into {cached.parent}" in errors


def test_blur_has_its_deviation_in_output_pixels():
    line = np.zeros((8, 240, 1), np.uint16)
    line[:, 120:124] = 60000
    profile = Degradation(["blur:6", "area"])(Pair(None, line), 4)[0, :, 0]
    positions = 4 * (np.arange(60) - 30)
    # The line's width and the area kernel each add the variance of four pixels, 1.25.
    assert np.average(positions**2, weights=profile) == pytest.approx(36 + 2.5, abs=0.1)
    with pytest.raises(UsageError, match="blur:9999"):
        Degradation(["blur:9999"])


@pytest.mark.parametrize("scale", range(1, 9))
def test_any_whole_scale_is_scored(photos, scale):
    def repeat(pixels):
        return pixels.repeat(scale, 0).repeat(scale, 1)

    area = Degradation(["area"])
    result = score(repeat, open_test_set(photos, scale, area), area, model="", data="", scale=scale, settings="")
    truth = fidelity.luma(resize.crop_to_multiple(photo(72, 90, offset=0), scale))
    means = truth.reshape(72 // scale, scale, 90 // scale, scale).mean(axis=(1, 3))
    inner = np.s_[scale:-scale, scale:-scale]
    assert result["images"][0]["psnr"] == pytest.approx(fidelity.psnr(repeat(means)[inner], truth[inner]), abs=0.05)
