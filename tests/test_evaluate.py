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
from sr_keras.errors import InputError, UsageError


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
    for words, named in ((["jpeg:50"], "JPEG quality 50"), (["noise:10"], "noise of 10"), (["bilinear"], "bilinear")):
        (result,) = sr_keras.evaluate("bicubic", photos, scale=2, degrade=words)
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
