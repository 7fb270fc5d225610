"""What `export` refuses, and what it leaves behind when it does."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import toys
from helpers import photo, save

from sr_keras.errors import InputError, RunError, UsageError
from sr_keras.export import export, pictures
from sr_keras.files import atomic
from sr_keras.runtimes.litert import LiteRtRuntime


class NeedsSizes(keras.Model):
    def call(self, image):
        return keras.ops.image.resize(image, (2 * image.shape[1], 2 * image.shape[2]))


class NoBuiltin(keras.Model):
    def call(self, image):
        return keras.layers.UpSampling2D(2)(image + tf.math.bessel_i0e(image))


@pytest.fixture(scope="module")
def toy():
    return toys.edsr(blocks=1, filters=8)


def test_a_file_that_turns_white_pink_fails_and_leaves_what_was_there(cli, toy, tmp_path, monkeypatch):
    run = LiteRtRuntime.__call__
    monkeypatch.setattr(
        LiteRtRuntime, "__call__", lambda self, x: run(self, x) + (x.min() == 255) * np.array([0, 5, 0])
    )
    (path := tmp_path / "out" / "a.tflite").parent.mkdir()
    path.write_bytes(b"before")
    with pytest.raises(RunError, match="on flat white"):
        export(toy, "tflite", path, quantize="dynamic", overwrite=True)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"before", [path])
    assert "damaged" in cli("upscale", save(tmp_path / "a.png", photo(4, 4)), "--model", path)[2]


def test_too_large_a_psnr_loss_fails(tmp_path, photos):
    with pytest.raises(RunError, match=r"dynamic loses .* dB .*--max-psnr-loss"):
        export("mamnet-mobile-x2", "tflite", tmp_path / "a.tflite", quantize="dynamic", data=photos, max_psnr_loss=1e-5)


@pytest.mark.parametrize("count", [1, 2, 7])
def test_no_held_out_photo_calibrates(tmp_path, count):
    for index in range(count):
        save(tmp_path / f"{index}.png", np.random.default_rng(index).integers(0, 256, (60, 40, 3), np.uint8))
    calibration, held_out = pictures.read_photos(tmp_path, 2)
    assert calibration
    assert held_out
    assert not {crop[:4, :4].tobytes() for crop in calibration} & {low[:4, :4].tobytes() for low, _ in held_out}


@pytest.mark.parametrize(
    ("model", "format", "message"),
    [
        (NeedsSizes, "tflite", "cannot be traced .*--input-size"),
        (NeedsSizes, "savedmodel", "cannot be traced .*keras.ops.shape"),
        (NoBuiltin, "tflite", "no builtin operation for this model's BesselI0e"),
        (NoBuiltin, "onnx", "cannot be converted to ONNX .*BesselI0e"),
    ],
)
def test_a_model_that_does_not_convert_gets_one_line(tmp_path, capsys, model, format, message):
    with pytest.raises(InputError, match=message) as caught:
        export(model(), format, tmp_path / f"a.{format}")
    assert "\n" not in str(caught.value)
    assert capsys.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_a_model_that_needs_sizes_exports_at_one_size_in_silence(tmp_path, capsys):
    assert export(NeedsSizes(), "tflite", tmp_path / "a.tflite", input_size=(8, 12)).largest_difference < 0.01
    assert capsys.readouterr() == ("", "")


def test_a_mixed_precision_model_is_checked_as_it_was_passed(small_mamnet, tmp_path):
    report = export(small_mamnet.rebuilt(dtype="mixed_float16"), "tflite", tmp_path / "a.tflite")
    assert 0.005 < report.largest_difference < 3


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("tflite", {"quantize": "full-int8"}, "needs `--data FOLDER`"),
        ("onnx", {"quantize": "float16"}, "--format tflite"),
        ("savedmodel", {"input_size": (8, 8)}, "Leave out `--input-size`"),
        ("tflite", {"input_size": 8}, "a height and a width"),
    ],
)
def test_options_that_do_not_go_together(toy, tmp_path, format, options, message):
    with pytest.raises(UsageError, match=message):
        export(toy, format, tmp_path / f"a.{format}", **options)


def test_ctrl_c_between_the_two_renames_keeps_the_old_folder(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (old := tmp_path / "1").mkdir()
    (old / "saved_model.pb").write_text("before")
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt), atomic(old) as draft:
        draft.mkdir()
    assert ((old / "saved_model.pb").read_text(), list(tmp_path.iterdir())) == ("before", [old])
