"""LPIPS and DISTS in `evaluate`, and how the weights behind them are found."""

import json
import os
import sys

import numpy as np
import pytest
from backbones import WIDTHS, save_small_vgg
from helpers import photo, python, save

import sr_keras
from sr_keras.errors import InputError, UsageError
from sr_keras.evaluation.measures import Metrics
from sr_keras.perceptual import metric_weights, vgg_weights


@pytest.fixture
def small_backbone(tmp_path, monkeypatch):
    stages = vgg_weights.read(save_small_vgg(tmp_path / "vgg"))
    rng = np.random.default_rng(0)
    weights = {
        metric_weights.LPIPS: [rng.random(width) for width in WIDTHS],
        metric_weights.DISTS: rng.random((2, 3 + sum(WIDTHS))),
    }
    monkeypatch.setattr(vgg_weights, "pretrained", lambda: stages)
    monkeypatch.setattr(metric_weights, "read", weights.get)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder for the weights."""
    pytest.importorskip("safetensors")
    (tmp_path / "weights").mkdir()
    monkeypatch.setenv("SR_KERAS_PERCEPTUAL", str(tmp_path / "weights"))
    return tmp_path / "weights"


@pytest.mark.both_backends
def test_the_real_metrics_agree_with_their_authors(tmp_path):
    pytest.importorskip("huggingface_hub")
    pytest.importorskip("safetensors")
    save(tmp_path / "a.png", photo(90, 102))
    try:
        (result,) = sr_keras.evaluate("bicubic", tmp_path, scale=2, metrics=["lpips", "dists"])
    except InputError as error:
        if "Could not download" not in str(error) or os.environ.get("SR_KERAS_TEST_DOWNLOADS"):
            raise
        pytest.skip(str(error))
    # From lpips 0.1.4 with net="vgg", and from DISTS-pytorch 0.1, on the same two images.
    assert result["lpips"] == pytest.approx(0.133857, abs=1e-4)
    assert result["dists"] == pytest.approx(0.168028, abs=1e-4)


def test_the_chosen_metrics_are_in_the_table_the_json_and_the_protocol(small_backbone, cli, tmp_path):
    save(tmp_path / "set" / "a.png", photo(40, 44))
    outputs = ("--json", tmp_path / "scores.json", "--sheet", tmp_path / "sheet.png")
    metrics = ("--metrics", "dists", "ssim", "LPIPS", "dists")
    status, table, _ = cli("evaluate", "--model", "bicubic", "--data", tmp_path / "set", *metrics, *outputs)
    (result,) = json.loads((tmp_path / "scores.json").read_text())
    assert status == 0
    assert table.split()[3:7] == ["DISTS", "SSIM", "LPIPS", "Images"]
    assert f"{result['lpips']:.4f}" in table
    assert result["images"] == [{"name": "a.png"} | {name: result[name] for name in ("dists", "ssim", "lpips")}]
    assert "4 px shaved; DISTS and LPIPS-VGG of whole 8-bit RGB" in result["protocol"]

    save(tmp_path / "set" / "b.png", photo(14, 44))
    with pytest.raises(InputError, match=r"b\.png is too small"):
        sr_keras.evaluate("bicubic", tmp_path / "set", scale=2, metrics="lpips")
    for wrong in ([], ["psnr", "fid"]):
        with pytest.raises(UsageError, match="metrics"):
            sr_keras.evaluate("bicubic", tmp_path / "set", metrics=wrong)


def test_tiles_give_the_scores_of_one_pass(small_backbone):
    truth = photo(355, 371, offset=0)
    noisy = (truth + np.random.default_rng(0).normal(0, 12, truth.shape)).clip(0, 255).astype(np.uint8)
    whole, tiled = (Metrics(["lpips", "dists"], budget) for budget in ("4G", "1M"))
    expected = whole(noisy, truth, 2)
    assert min(expected.values()) > 0.001
    assert tiled(noisy, truth, 2) == pytest.approx(expected, rel=1e-6)
    assert whole(truth, truth, 2) == pytest.approx({"lpips": 0, "dists": 0}, abs=1e-9)


def test_the_default_metrics_load_no_keras(photos):
    code = "import sys, sr_keras; sr_keras.evaluate('bicubic', sys.argv[1]); print('keras' in sys.modules)"
    assert python(code, photos) == "False\n"


@pytest.mark.parametrize("package", ["safetensors", "huggingface_hub"])
def test_without_the_extra_the_error_gives_the_command(folder, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UsageError, match=r'pip install "\.\[perceptual\]"'):
        vgg_weights.pretrained()


def test_offline_the_errors_say_where_to_put_the_files(folder, monkeypatch, tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    readers = {"model.safetensors": vgg_weights.pretrained, ".whl": lambda: metric_weights.read(metric_weights.DISTS)}
    for file_name, read in readers.items():
        with pytest.raises(InputError, match="Could not download") as raised:
            read()
        assert file_name in str(raised.value)
        assert f"into {folder}" in str(raised.value)


def test_other_weights_cannot_pass_for_the_pinned_ones(folder):
    save_small_vgg(folder)
    with pytest.raises(InputError, match="SHA-256"):
        vgg_weights.pretrained()
    (folder / metric_weights.LPIPS.file_name).write_bytes(b"something else")
    with pytest.raises(InputError, match="SHA-256"):
        metric_weights.read(metric_weights.LPIPS)


def test_a_backbone_that_is_missing_damaged_or_another_network_is_named(folder):
    from safetensors.numpy import load_file, save_file

    path = save_small_vgg(folder) / vgg_weights.FILE_NAME
    tensors = load_file(path)
    save_file(tensors | {"features.5.weight": np.zeros((6, 4, 5, 5), "float32")}, folder / "other")
    save_file({"features.0.weight": tensors["features.0.weight"]}, folder / "part")
    (folder / "cut").write_bytes(path.read_bytes()[:-100])
    for name in ("other", "part", "cut", "missing"):
        with pytest.raises(InputError, match=f"{name} .* VGG16"):
            vgg_weights.read(folder / name)
