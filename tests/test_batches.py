"""Which files a run writes, skips and reports."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import photo, save

from sr_keras import files
from sr_keras.images import reading
from sr_keras.upscaling import batch

TAG = "bicubic-x2"


@pytest.fixture
def upscale(cli):
    return lambda *arguments: cli("upscale", *arguments, "--model", "bicubic", "--scale", 2)


@pytest.fixture
def folder(tmp_path):
    for index, name in enumerate("abc"):
        save(tmp_path / "in" / f"{name}.png", photo(8 + index, 10))
    return tmp_path / "in"


def stems(folder):
    return sorted(path.name.removesuffix(f"_{TAG}.png") for path in folder.rglob("*.png"))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".bmp", ".gif", ".avif"])
def test_done_is_decided_by_content(upscale, tmp_path, suffix):
    first, second = (save(tmp_path / f"card{n}" / f"IMG{suffix}", photo(300, 300, n)) for n in (1, 2))
    os.utime(second, (0, 0))
    assert upscale(first, "-o", tmp_path / "out")[0] == 0
    (output,) = (tmp_path / "out").iterdir()
    written = output.read_bytes()

    os.utime(first, (2**32, 2**32))
    status, _, errors = upscale(first, "-o", tmp_path / "out")
    assert (status, "Skipped" in errors) == (0, True)
    status, _, errors = upscale(second, "-o", tmp_path / "out")
    assert (status, "made from another image" in errors) == (1, True)
    shutil.copy2(second, first)
    assert upscale(first, "-o", tmp_path / "out")[0] == 1
    assert output.read_bytes() == written
    assert upscale(first, "-o", tmp_path / "out", "--overwrite")[0] == 0
    assert output.read_bytes() != written


def test_another_models_output_or_a_strangers_file_is_not_done(upscale, folder, monkeypatch):
    upscale(folder / "a.png")
    save(folder / f"b_{TAG}.png", photo(4, 4))
    monkeypatch.setattr(batch.Upscaler, "fingerprint", "other")
    status, _, errors = upscale(folder / "a.png", folder / "b.png")
    assert (status, "another model" in errors, "no record" in errors) == (1, True, True)


def test_earlier_outputs_are_enlarged_again_only_on_request(upscale, folder, tmp_path):
    upscale(folder / "a.png")
    upscale(folder / "b.png", "-o", folder / "large.png")
    status, _, errors = upscale(folder, "-o", tmp_path / "once")
    assert (status, errors.count("an earlier output"), stems(tmp_path / "once")) == (0, 2, ["a", "b", "c"])
    assert upscale(tmp_path / "once", "-o", tmp_path / "twice")[0] == 0
    assert len(stems(tmp_path / "twice")) == 3


def test_no_file_stops_the_rest(upscale, folder, tmp_path, monkeypatch):
    (folder / "0-loop.png").symlink_to("0-loop.png")
    (folder / "0-loop").symlink_to("0-loop")
    os.mkfifo(folder / "0-pipe.png")
    save(folder / f"{'0' * 250}.png", photo(4, 4))
    enlarge = batch.Upscaler.enlarge

    def failing(self, pixels, progress):
        if len(pixels) == 8:
            raise KeyError("a runtime's own")
        return enlarge(self, pixels, progress)

    monkeypatch.setattr(batch.Upscaler, "enlarge", failing)
    for options in ([], ["--overwrite"]):
        status, _, errors = upscale(folder, "-o", tmp_path / "out", *options)
        assert (status, errors.count("error:"), stems(tmp_path / "out")) == (1, 5, ["b", "c"])
        assert "a.png: KeyError" in errors
        assert "too long" in errors


def test_linked_folders_are_followed_and_unreadable_ones_reported(upscale, folder, tmp_path, monkeypatch):
    (folder / "linked").symlink_to(save(tmp_path / "elsewhere" / "d.png", photo(4, 4)).parent)
    (folder / "circle").symlink_to(folder)
    (folder / "up").symlink_to(tmp_path)
    save(folder / "locked" / "e.png", photo(4, 4))
    iterdir = Path.iterdir

    def refusing(path):  # Permissions would not stop root.
        if path.name == "locked":
            raise PermissionError(13, "Permission denied", str(path))
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", refusing)
    status, _, errors = upscale(folder, "-o", tmp_path / "out")
    assert (status, stems(tmp_path / "out")) == (1, ["a", "b", "c", "d"])
    assert "locked: Permission denied" in errors
    assert errors.count("a link back") == 2


@pytest.mark.parametrize(
    ("file_mode", "folder_mode", "expected"),
    [(0o600, 0o755, 0o600), (0o640, 0o755, 0o640), (0o444, 0o755, 0o644), (0o644, 0o700, 0o600)],
)
def test_an_output_is_no_more_readable_than_its_input(upscale, folder, tmp_path, file_mode, folder_mode, expected):
    (folder / "a.png").chmod(file_mode)
    folder.chmod(folder_mode)
    usual = (folder / "b.png").stat().st_mode
    upscale(folder / "a.png", "-o", tmp_path / "out.png")
    assert (tmp_path / "out.png").stat().st_mode & 0o777 == expected & usual


def test_stale_partial_folders_are_removed_but_not_live_ones(upscale, folder, tmp_path):
    code = """
import pathlib, sys
from sr_keras import files
with files.atomic(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    print(draft.parent, flush=True)
    input()
"""
    out = tmp_path / "out"
    old, mine = (save(out / f"{files.PARTIAL}{name}" / f"{name}.png", photo(4, 4)) for name in ("draft", "mine"))
    for path in (old, old.parent, mine, mine.parent):
        os.utime(path, (0, 0))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code, out / "x.png"], **pipes) as writer:
        partial = Path(writer.stdout.readline().strip())
        upscale(folder, "-o", out)
        assert (partial.exists(), old.parent.exists(), mine.exists()) == (True, False, True)
        writer.kill()
    upscale(folder, "-o", out)
    assert not partial.exists()


@pytest.mark.parametrize(("max_memory", "reads_ahead"), [("1G", True), ("4K", False)])
def test_reading_ahead_keeps_to_the_budget(upscale, folder, monkeypatch, max_memory, reads_ahead):
    read, paths, read_during_first = reading.read_first, [], []

    def enlarge(self, pixels, progress):
        deadline = time.monotonic() + (10 if reads_ahead else 0.2)
        while len(paths) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        read_during_first.append(len(paths))
        return pixels.repeat(2, 0).repeat(2, 1)

    monkeypatch.setattr(reading, "read_first", lambda path, header: paths.append(path) or read(path, header))
    monkeypatch.setattr(batch.Upscaler, "enlarge", enlarge)
    assert upscale(folder, "--max-memory", max_memory)[0] == 0
    assert read_during_first[0] == 1 + reads_ahead
