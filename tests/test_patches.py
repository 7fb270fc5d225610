import hashlib
import io
import itertools
import zipfile

import keras
import numpy as np
import pytest
from helpers import gap, photo, save
from PIL import Image

import sr_keras
from sr_keras import resize
from sr_keras.data import jpeg
from sr_keras.data.crops import Sampler
from sr_keras.data.pairs import Pair
from sr_keras.data.pipeline import PatchSource
from sr_keras.errors import InputError

both = pytest.mark.both_backends
POOL = [Pair(None, photo(60, 70)), Pair(None, photo(48, 48, offset=120))]


def batches(stream, count=1):
    return [[np.asarray(part) for part in batch] for batch in itertools.islice(stream, count)]


@both
@pytest.mark.parametrize("scale", [2, 3, 4])
def test_bicubic_patches_are_matlabs_up_to_the_edge(tmp_path, scale):
    image = photo(12 * scale, 12 * scale)
    save(tmp_path / "a.png", image)
    ((lows, highs),) = batches(sr_keras.patches(tmp_path, scale, patch_size=12, batch_size=6))
    for low, high in zip(lows, highs, strict=True):
        assert gap(low, resize.shrink(high.astype(np.uint8), scale)) == 0
        assert gap(np.sort(high, axis=None), np.sort(image, axis=None)) == 0


@both
def test_both_backends_draw_the_same_patches():
    ((low, high),) = batches(PatchSource(POOL, [2], 8, 4, seed=7).stream(3))
    assert hashlib.sha256(low.tobytes() + high.tobytes()).hexdigest()[:12] == "03e6576f3079"


@both
@pytest.mark.parametrize(("scales", "degradation"), [([2], "photo"), ([2, 3, 4], "bicubic")])
def test_a_batch_depends_on_seed_and_step_alone(scales, degradation):
    source = PatchSource(POOL, scales, 6, 4, degradation=degradation)
    first, second = batches(source.stream(), 2)
    assert gap(first[1], second[1]) > 0
    shares = [batches(source.stream(1, worker, 2))[0] for worker in (0, 1)]
    for part in (0, 1):
        assert gap(np.concatenate([share[part] for share in shares]), second[part]) < 1e-3


def test_the_papers_sampling_keeps_colours_and_the_grid():
    coordinates = np.dstack([*np.indices((40, 40)), np.full((40, 40), 99)]).astype(np.uint8)
    crops = Sampler([Pair(None, coordinates)], 4, 4, 64, uniform=True).batch(0)["crops"][:, 8:-8, 8:-8]
    assert (crops[..., 2] == 99).all()
    assert (crops.min(axis=(1, 2))[:, :2] % 4 == 0).all()
    assert len({(crop[1, 0] - crop[0, 0]).tobytes() + (crop[0, 1] - crop[0, 0]).tobytes() for crop in crops}) == 8


def test_photo_leaves_some_patches_clean():
    ((lows, highs),) = batches(PatchSource(POOL, [2], 16, 100, degradation="photo").stream())
    errors = np.array(
        [
            np.abs(low - resize.shrink(high.astype("u1"), 2))[2:-2, 2:-2].mean()
            for low, high in zip(lows, highs, strict=True)
        ]
    )
    assert 20 < (errors == 0).sum() < 50
    assert 3 < errors.max() < 25


@both
@pytest.mark.parametrize(("quality", "subsampled"), [(40, True), (85, False)])
def test_jpeg_matches_libjpeg(quality, subsampled):
    image, file = photo(48, 48), io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality, subsampling=2 * subsampled)
    real = np.array(Image.open(file), float)
    arguments = image.transpose(2, 0, 1)[None].astype("float32"), np.float32([quality]), np.array([subsampled])
    ours = np.asarray(jpeg.compress(*map(keras.ops.convert_to_tensor, arguments)))[0].transpose(1, 2, 0)
    assert np.abs(ours - real).mean() < np.abs(image - real).mean() / 4


def test_paired_files_stay_aligned_when_mixed_with_a_plain_set(tmp_path, photos):
    low = photo(20, 20) // 64
    save(tmp_path / "HR" / "a.png", low.repeat(2, 0).repeat(2, 1))
    save(tmp_path / "LR" / "a.png", low + 100)
    ((lows, highs),) = batches(sr_keras.patches([tmp_path, photos], 2, patch_size=8, batch_size=200))
    paired = [gap(low, high[::2, ::2] + 100) == 0 for low, high in zip(lows, highs, strict=True)]
    assert 0 < sum(paired) < 50


def test_unusable_files_are_named_and_skipped(tmp_path, cli):
    high = tmp_path / "set" / "HR"
    usable = {
        "grey.png": photo(32, 32)[..., 0],
        "alpha.png": np.dstack([photo(32, 32)] * 2)[..., :4],
        "old.bmp": photo(32, 32),
    }
    for name, pixels in (
        usable | {"small.png": photo(8, 8), "odd.png": photo(32, 32), "cut.png": photo(32, 32)}
    ).items():
        save(high / name, pixels)
        save(high.with_name("LR") / name, pixels[:: 3 if name == "odd.png" else 2, ::2])
    (high / "cut.png").write_bytes((high / "cut.png").read_bytes()[:200])
    (high / "notes.txt").write_text("text")
    options = ("--scale", 2, "--blocks", 1, "--filters", 8, "--steps", 1, "--patch-size", 8)
    status, output, errors = cli("train", "--data", high.parent, "--out", tmp_path / "run", *options)
    assert status == 0
    assert "Data: 3 pairs" in output
    for name, cause in {"small": "too small", "odd": "mismatched", "cut": "truncated", "notes": "not an image"}.items():
        assert any(name in line and cause in line for line in errors.splitlines())
    with pytest.raises(InputError, match="at least 400x400"):
        sr_keras.patches(high, 4, patch_size=100)


def test_div2k_from_stand_in_archives(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.download import downloader

    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    (manual := tmp_path / "downloads" / "manual").mkdir(parents=True)
    builder, infos = tfds.builder_cls("div2k"), {}
    for split, number in (("train", "0001"), ("valid", "0801")):
        for kind, member, step in (("HR", f"{number}.png", 1), ("LR_bicubic_X4", f"X4/{number}x4.png", 4)):
            path = manual / f"DIV2K_{split}_{kind}.zip"
            with zipfile.ZipFile(path, "w") as file:
                file.write(
                    save(tmp_path / "a.png", photo(32, 32)[::step, ::step]),
                    f"DIV2K_{split}_{kind.removesuffix('_X4')}/{member}",
                )
            info = tfds.download.checksums.UrlInfo(
                path.stat().st_size, hashlib.sha256(path.read_bytes()).hexdigest(), path.name
            )
            infos[f"https://data.vision.ee.ethz.ch/cvl/DIV2K/{path.name}"] = info
    monkeypatch.setattr(builder, "url_infos", infos)
    monkeypatch.setattr(downloader._Downloader, "download", lambda *a, **k: pytest.fail("went online"))
    ((_, highs),) = batches(sr_keras.patches("div2k", 2, patch_size=16, batch_size=1))
    assert gap(np.sort(highs, axis=None), np.sort(photo(32, 32), axis=None)) == 0
    assert len(sr_keras.evaluate("bicubic", "div2k", scale=2)[0]["images"]) == 1
