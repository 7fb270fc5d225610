"""However a run is stopped, the same command ends with the weights of one that was not."""

import csv
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import gap, photo, run, save

import sr_keras
from sr_keras import archive
from sr_keras.models.cwsr import network as cwsr_network
from sr_keras.training.monitor import Monitor
from sr_keras.training.objective import Objective

OPTIONS = ["--scale", "2", "--blocks", "1", "--filters", "16", "--patch-size", "8", "--steps", "12"]
OPTIONS += ["--checkpoint-seconds", "0", "--degradation", "photo"]


def arguments(photos, out):
    return ["train", "--data", str(photos), "--out", str(out), *OPTIONS]


@pytest.fixture(scope="module")
def finished_run(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert sr_keras.cli.main(arguments(photos, out)) == 0
    return out


@pytest.fixture(scope="module")
def unbroken(finished_run):
    return sr_keras.load(finished_run).arrays()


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
import numpy as np
saves, savez = [], np.savez
np.savez = lambda *a, **k: savez(*a, **k) or saves.append(1) or (len(saves) == 7 and os.kill(os.getpid(), 9))
sr_keras.cli.main(sys.argv[1:])
"""
    assert run([sys.executable, "-c", code, *arguments(photos, tmp_path)], check=False).returncode == -9
    assert list(tmp_path.rglob(".partial*"))
    finishes_the_same(5)


def test_a_full_disk_and_then_a_damaged_checkpoint(cli, photos, tmp_path, monkeypatch, finishes_the_same):
    def save_until_full(path, header, arrays, save=archive.save):
        if header["step"] == 8:
            raise OSError(28, "No space left on device")
        save(path, header, arrays)

    with monkeypatch.context() as patch:
        patch.setattr(archive, "save", save_until_full)
        status, _, errors = cli(*arguments(photos, tmp_path))
    assert (status, errors) == (1, "sr-keras: error: No space left on device\n")
    latest = archive.checkpoints(tmp_path)[0]
    latest.write_bytes(latest.read_bytes()[:5000])
    finishes_the_same(6)


def interrupt_at(step):
    """Ctrl-C just before `step`, which is then the last."""
    return lambda progress: progress.step == step - 1 and signal.raise_signal(signal.SIGINT)


def test_files_may_move_and_may_not_change(photos, tmp_path):
    data, init = shutil.copytree(photos, tmp_path / "data"), tmp_path / "init.keras"
    sr_keras.mamnet(2, blocks=1, filters=4).save(init)
    options = {"out": tmp_path / "run", "steps": 4, "patch_size": 8}
    with pytest.raises(KeyboardInterrupt):
        sr_keras.train(init, data, progress=interrupt_at(2), **options)

    save(data / "3.png", 255 - photo(75, 90, offset=45))
    with pytest.raises(sr_keras.UsageError, match="the training images have changed"):
        sr_keras.train(init, data, **options)
    moved = init.rename(tmp_path / "moved.keras")
    sr_keras.mamnet(2, blocks=1, filters=4).save(init)
    with pytest.raises(sr_keras.UsageError, match="the --init model has changed"):
        sr_keras.train(init, photos, **options)

    init.unlink()
    steps = []
    finished = sr_keras.train(init, photos, progress=lambda progress: steps.append(progress.step), **options)
    assert steps == [3, 4]
    np.testing.assert_equal(sr_keras.train(moved, photos, **options).arrays(), finished.arrays())


def test_extending_a_finished_run(cli, photos, tmp_path, finished_run, unbroken):
    out = shutil.copytree(finished_run, tmp_path / "run")
    assert "Pass --extend" in cli(*arguments(photos, out), "--steps", 40)[2]
    extend = ("train", "--data", photos, "--out", out, "--extend", "--checkpoint-seconds", 0)
    assert "12 steps" in cli(*extend, "--steps", 10)[2]
    np.testing.assert_equal(sr_keras.load(out).arrays(), unbroken)

    assert "Resuming from step 12." in cli(*extend, "--steps", 16)[1]
    rows = list(csv.DictReader((out / "log.csv").read_text().splitlines()))
    rates = {int(row["step"]): float(row["learning_rate"]) for row in rows}
    assert (rates[12], rates[13], rates[16]) == pytest.approx((0, 1e-3 * 3 / 16 / 0.85, 0), abs=1e-8)
    assert archive.load(archive.checkpoints(out)[0])[1]["optimizer/iteration"] == 16
    np.testing.assert_equal(sr_keras.load(out / "model-step-12.keras").arrays(), unbroken)
    assert (sr_keras.load(out).arrays()["head/kernel"] != unbroken["head/kernel"]).any()
    assert "finished already" in cli(*extend, "--steps", 16)[1]


def test_the_best_weights_are_kept_across_a_stop(photos, tmp_path, monkeypatch):
    merits = iter([20, 30, 25, 28])
    monkeypatch.setattr(Objective, "merit", lambda self, scores: next(merits))
    options = {"out": tmp_path, "scale": 2, "blocks": 1, "filters": 4, "patch_size": 8, "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        sr_keras.train("mamnet", photos, steps=4, progress=interrupt_at(2), **options)
    at_step_2 = sr_keras.load(tmp_path).arrays()
    last = sr_keras.train("mamnet", photos, steps=4, **options).arrays()
    np.testing.assert_equal(sr_keras.load(tmp_path / "best.keras").arrays(), at_step_2)
    assert (last["head/kernel"] != at_step_2["head/kernel"]).any()


def test_a_network_argument_added_later_blocks_nothing(cli, photos, tmp_path, finished_run):
    out = shutil.copytree(finished_run, tmp_path / "run")
    stored = json.loads((out / "settings.json").read_text())
    del stored["network"]["margin"], stored["teacher"]
    (out / "settings.json").write_text(json.dumps(stored))
    assert "finished already" in cli(*arguments(photos, out))[1]
    assert "margin was 0 and is now 2" in cli(*arguments(photos, out), "--margin", 2)[2]


FORMAT_1 = {
    "mamnet-fast": {"blocks": 1, "filters": 16},
    "mamnet-paper": {"blocks": 1, "filters": 4},
    "cwsr-fast": {"levels": 1},
    "cwsr-paper": {"levels": 1},
}


@pytest.mark.parametrize("name", FORMAT_1)
def test_a_run_of_format_1_takes_the_step_that_its_own_release_took(photos, tmp_path, monkeypatch, name):
    """Release 0.1.0 wrote steps 3 and 4 of each, with CWSR's width cut down as here."""
    kind, recipe = name.split("-")
    monkeypatch.setattr(cwsr_network, "WIDTHS", (16 if recipe == "fast" else 4,))
    out = shutil.copytree(Path(__file__).parent / "stored" / f"run-1-{name}", tmp_path / "run")
    stored = json.loads((out / "settings.json").read_text())
    # That release let a run name the folder above the one that it used, as with `HR/` and a degradation.
    data = photos if recipe == "fast" else photos.parent
    (out / "settings.json").write_text(json.dumps(stored | {"data": [str(data)]}))
    (_, expected), (_, before) = map(archive.load, archive.checkpoints(out))
    archive.checkpoints(out)[0].unlink()
    trainers = []
    monkeypatch.setattr(Monitor, "on_train_end", lambda self, logs: trainers.append(self.model))

    model = sr_keras.train(kind, photos, out=out, scale=2, recipe=recipe, **FORMAT_1[name])

    state = {f"optimizer/{i}": variable.numpy() for i, variable in enumerate(trainers[0].optimizer.variables)}
    ours = model.arrays() | state
    assert ours.keys() == expected.keys()
    # A few of CWSR's gradients are rounding noise, which Adam turns into whole steps.
    for key in (key for key in expected if "qkv_bias" not in key):
        assert gap(ours[key], expected[key]) <= 0.05 * gap(before[key], expected[key]) + 1e-7, key
    named = archive.load(archive.checkpoints(out)[0])[1]
    bias = "tail/bias" if kind == "mamnet" else "cnn18/bias"
    assert named[f"optimizer/second_moment/{bias}"].shape == named[bias].shape
    assert json.loads((out / "settings.json").read_text())["format"] == 2
