"""However a run is stopped, the same command ends with the weights of one that was not."""

import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import run

import sr_keras
from sr_keras import archive
from sr_keras.training.monitor import Monitor

OPTIONS = ["--scale", "2", "--blocks", "1", "--filters", "16", "--patch-size", "8", "--steps", "12"]
OPTIONS += ["--checkpoint-seconds", "0", "--degradation", "photo"]


def arguments(photos, out):
    return ["train", "--data", str(photos), "--out", str(out), *OPTIONS]


@pytest.fixture(scope="module")
def unbroken(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert sr_keras.cli.main(arguments(photos, out)) == 0
    return sr_keras.load(out).arrays()


@pytest.fixture
def finishes_the_same(cli, photos, tmp_path, unbroken):
    def check(step):
        status, output, _ = cli(*arguments(photos, tmp_path))
        assert status == 0
        assert f"Resuming from step {step}." in output
        np.testing.assert_equal(sr_keras.load(tmp_path).arrays(), unbroken)
        assert [line.split(",")[0] for line in (tmp_path / "log.csv").read_text().split()[1:]] == [
            str(i + 1) for i in range(12)
        ]
        assert not list(tmp_path.rglob(".partial*"))

    return check


@pytest.mark.parametrize("number", [pytest.param(signal.SIGINT, marks=pytest.mark.both_backends), signal.SIGTERM])
def test_a_signal(cli, photos, tmp_path, monkeypatch, finishes_the_same, number):
    with monkeypatch.context() as patch:
        patch.setattr(
            Monitor, "on_train_batch_begin", lambda _, batch, logs: batch == 4 and os.kill(os.getpid(), number)
        )
        status, _, errors = cli(*arguments(photos, tmp_path))
    assert status == 130
    assert "Run the same command" in errors
    finishes_the_same(5)


def test_sigkill_during_a_save(photos, tmp_path, finishes_the_same):
    code = """
import os, sys, sr_keras.cli
saves, fsync = [], os.fsync
os.fsync = lambda file: os.kill(os.getpid(), 9) if saves.append(1) or len(saves) == 8 else fsync(file)
sr_keras.cli.main(sys.argv[1:])
"""
    assert run([sys.executable, "-c", code, *arguments(photos, tmp_path)], check=False).returncode == -9
    assert list(tmp_path.rglob(".partial*"))
    finishes_the_same(5)


def test_a_full_disk_and_then_a_damaged_checkpoint(cli, photos, tmp_path, monkeypatch, finishes_the_same):
    def save(path, header, arrays, save=archive.save):
        if header["step"] == 8:
            raise OSError(28, "No space left on device")
        save(path, header, arrays)

    with monkeypatch.context() as patch:
        patch.setattr(archive, "save", save)
        status, _, errors = cli(*arguments(photos, tmp_path))
    assert (status, errors) == (1, "sr-keras: error: No space left on device\n")
    latest = archive.checkpoints(tmp_path)[0]
    latest.write_bytes(latest.read_bytes()[:5000])
    finishes_the_same(6)


def test_a_run_stored_in_format_1_resumes(cli, photos, tmp_path):
    shutil.copytree(Path(__file__).parent / "stored" / "run-1", out := tmp_path / "run")
    (out / "settings.json").write_text((out / "settings.json").read_text().replace("PHOTOS", str(photos)))
    options = ("--scale", 2, "--blocks", 1, "--filters", 16, "--patch-size", 8, "--steps", 6)
    status, output, _ = cli("train", "--data", photos, "--out", out, *options)
    assert status == 0
    assert "Resuming from step 3." in output
