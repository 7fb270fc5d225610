"""Bytes, pipes, batches, progress, a folder's result and workers."""

import io
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, command, gap, photo, run, save
from PIL import Image

import sr_keras
from sr_keras import InputError, RunError, UsageError

UPSCALER = sr_keras.Upscaler("bicubic", scale=2)


@pytest.fixture
def folder(tmp_path):
    for index, name in enumerate("abc"):
        save(tmp_path / "in" / f"{name}.png", photo(8 + index, 10))
    return tmp_path / "in"


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".tif", ".avif"])
def test_bytes_give_what_the_file_gives(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x013B] = "A. Photographer"
    path = save(tmp_path / f"a{suffix}", photo(8, 10), exif=exif)
    expected = Image.open(UPSCALER(path))
    with path.open("rb") as file:
        for given in (path.read_bytes(), bytearray(path.read_bytes()), io.BytesIO(path.read_bytes()), file):
            result = Image.open(io.BytesIO(UPSCALER(given)))
            assert (result.format, result.getexif()[0x013B]) == (expected.format, "A. Photographer")
            assert gap(result, expected) == 0


def test_bad_bytes_get_their_cause(folder):
    for content, cause in ((b"", "empty"), (b"hello", "not a PNG"), ((folder / "a.png").read_bytes()[:90], "trunc")):
        with pytest.raises(InputError, match=cause):
            UPSCALER(content)
    with (folder / "a.png").open() as text, pytest.raises(UsageError, match="binary"):
        UPSCALER(text)


def test_pipes(folder):
    def piped(*arguments, **streams):
        arguments = command("upscale", *arguments, "--model", "bicubic", "--scale", 2)
        return subprocess.run(arguments, capture_output=True, check=False, **streams)

    content = (folder / "a.png").read_bytes()
    assert piped("-", input=content).stdout == piped(folder / "a.png", "-o", "-").stdout == UPSCALER(content)
    assert piped("-", "-o", folder / "out.jpg", input=content).returncode == 0
    assert Image.open(folder / "out.jpg").format == "JPEG"
    failed = piped("-", input=content[:90])
    assert (failed.returncode, failed.stdout, failed.stderr.count(b"\n")) == (1, b"", 1)
    with (folder / "a.png").open("rb") as file:
        assert b"never overwritten" in piped("-", "-o", folder / "a.png", "--overwrite", stdin=file).stderr


def test_batches_and_lists_are_enlarged_one_by_one(folder, tmp_path):
    batch = np.stack([photo(6, 8, offset) for offset in (0, 50, 100)])
    assert gap(UPSCALER(batch), [UPSCALER(image) for image in batch]) == 0
    assert UPSCALER(batch / 255, max_value=1).shape == (3, 12, 16, 3)
    mixed = UPSCALER([batch[0], Image.fromarray(batch[1]), (folder / "a.png").read_bytes()])
    assert [type(result) for result in mixed] == [np.ndarray, Image.Image, bytes]
    assert UPSCALER([]) == []
    paths = UPSCALER([folder / "b.png", folder / "a.png"], output=tmp_path / "out", keep_names=True)
    assert paths == [tmp_path / "out" / "b.png", tmp_path / "out" / "a.png"]


def test_a_folders_result_is_its_path_and_lists_each_outcome(folder):
    out = folder.with_name("in_bicubic-x2")
    UPSCALER(folder / "a.png", output=out)
    (folder / "b.png").write_text("text")
    with pytest.raises(InputError, match=r"b\.png") as raised:
        UPSCALER(folder)
    result = pickle.loads(pickle.dumps(raised.value)).result
    assert (result, os.fspath(result), (result / "c_bicubic-x2.png").is_file()) == (out, str(out), True)
    assert (result.skipped, result.written) == ([out / "a_bicubic-x2.png"], [out / "c_bicubic-x2.png"])
    assert list(result.failed) == [folder / "b.png"]
    assert "not a PNG" in str(result.failed[folder / "b.png"])


def test_progress_runs_from_0_to_1(folder):
    for image in (folder, np.zeros((3, 4, 4, 3), np.uint8), [photo(4, 4)] * 3):
        shares = []
        UPSCALER(image, progress=shares.append)
        assert shares[:4] == pytest.approx([0, 1 / 3, 2 / 3, 1])
        assert shares[-1] == 1


def test_progress_can_cancel(folder, tmp_path):
    def impatient(done):
        if done > 0.5:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        UPSCALER(folder, output=tmp_path / "raised", progress=impatient)
    with pytest.raises(RunError, match="Cancelled"):
        UPSCALER(folder, output=tmp_path / "returned", progress=lambda done: done < 0.5)
    for name in ("raised", "returned"):
        assert [path.name for path in (tmp_path / name).iterdir()] == ["a_bicubic-x2.png"]


def test_the_cluster_example_runs_on_two_workers(folder, tmp_path):
    pytest.importorskip("distributed")
    (folder / "bad.png").write_text("text")
    save(folder / "sub" / "a.png", photo(5, 5))
    example = [sys.executable, ROOT / "examples" / "cluster.py", folder, tmp_path / "out", "--model", "bicubic"]
    result = run(example, check=False, PYTHONPATH=str(ROOT))
    assert (result.returncode, "4 done, 1 failed, on 2 workers" in result.stdout) == (1, True)
    assert gap(Image.open(tmp_path / "out" / "sub" / "a_bicubic-x4.png"), sr_keras.upscale(photo(5, 5), "bicubic")) == 0
