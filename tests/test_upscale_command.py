import os

import pytest
from helpers import MOBILE, photo, save

from sr_keras import images
from sr_keras.images import writing


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "a.jpg", "sub/b.png"):
        save(tmp_path / "in" / name, photo(8, 10))
    return tmp_path / "in"


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def test_a_folder_goes_on_past_bad_files_and_a_rerun_skips(cli, folder):
    (folder / "notes.txt").write_text("hello")
    (folder / "._a.png").write_text("a resource fork")
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:90])
    status, _, errors = cli("upscale", folder, "--model", MOBILE)
    out = folder.with_name(f"in_{MOBILE}")
    assert status == 1
    assert "cut.png: the PNG data is truncated" in errors
    assert "notes.txt: not an image" in errors
    assert names(out) == [f"a_{MOBILE}.jpg", f"a_{MOBILE}.png", f"sub/b_{MOBILE}.png"]

    (folder / "cut.png").unlink()
    (out / f"a_{MOBILE}.png").unlink()
    status, output, errors = cli("upscale", folder, "--model", MOBILE)
    assert (status, output.count("\n"), errors.count("Skipped")) == (0, 1, 2)


def test_no_model_means_the_photo_preset(cli, folder):
    assert cli("upscale", folder / "a.png")[0] == 0
    assert images.read(folder / "a_mamnet-photo-x4.png").pixels.shape == (32, 40, 3)


def test_other_models_and_options_never_find_stale_results(cli, folder, small_mamnet, tmp_path):
    model, path = small_mamnet.rebuilt(), tmp_path / "model.keras"
    for options in ([], ["--self-ensemble"], []):
        model.get_layer("tail").bias.assign_add([0.0 if options else 9.0] * 3)
        model.save(path) if not options else None
        assert cli("upscale", folder / "a.png", "--model", path, "-o", tmp_path / "out", *options)[0] == 0
    assert len(names(tmp_path / "out")) == 3


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_input_is_never_overwritten(cli, folder, link):
    source, before = folder / "a.png", (folder / "a.png").read_bytes()
    target = folder / "link.png" if link else source
    if link:
        link(source, target)
    status, _, errors = cli("upscale", source, "-o", target, "--overwrite", "--model", MOBILE)
    assert (status, source.read_bytes()) == (2, before)
    assert "never overwritten" in errors


def test_outputs_among_the_inputs_are_left_alone(cli, folder):
    for _ in range(2):
        assert cli("upscale", folder, "-o", folder, "--model", MOBILE)[0] == 0
    assert len(names(folder)) == 6
    assert cli("upscale", folder, "-o", folder, "--model", MOBILE, "--overwrite")[0] == 0
    assert len(names(folder)) == 6
    save(folder / f"a_{MOBILE}.png", photo(4, 4))  # No output of ours, whatever its name.
    assert cli("upscale", folder, "-o", folder, "--model", MOBILE, "--overwrite")[0] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.png"], "does not exist"),
        (["a.png", "a.jpg", "-o", "x.png"], "several inputs"),
        (["a.png", "-o", "a.jpg"], "--overwrite"),
        (["a.png", "-o", "x.jxl"], "must end in"),
        (["a.png", "sub/a.png", "-o", "out"], "would both become"),
        (["a.png", "--max-memory", "much"], "such as 4G"),
        (["a.png", "--scale", "17"], "from 1 to 16"),
        (["a.png", "--scale", "nan"], "from 1 to 16"),
        (["a.png", "--scale", "2", "--width", "50"], "only one of"),
        (["a.png", "--width", "50", "--height", "50"], "only one of"),
        (["a.png", "--width", "0"], "whole number"),
        (["a.png", "--format", "jxl"], "must be one of"),
        (["a.png", "--format", "jpg", "-o", "x.png"], "--format asks for JPEG"),
        (["a.png", "--format", "png", "--quality", "80"], "no `quality`"),
        (["a.png", "--quality", "0"], "from 1 to 100"),
        (["a.png", "--dpi", "0"], "`dpi`"),
        (["a.png", "--background", "#ffffff80"], "opaque colour"),
        (["a.png", "--denoise", "0.5"], "mamnet-photo"),
        (["a.png", "--keep-names"], "never overwritten"),
        ([".", "--keep-names", "-o", ".", "--overwrite"], "never overwritten"),
        (["a.png", "a.jpg", "-o", "-"], "one input"),
    ],
)
def test_a_wrong_call_gets_one_line(cli, folder, monkeypatch, arguments, message):
    save(folder / "sub" / "a.png", photo(4, 4))
    monkeypatch.chdir(folder)
    status, _, errors = cli("upscale", *arguments, "--model", MOBILE)
    assert (status, errors.count("\n")) == (2, 1)
    assert message in errors


def test_a_failed_write_leaves_nothing(cli, folder, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writing, "_to_vips", full)
    status, _, errors = cli("upscale", folder / "a.png", "--model", MOBILE, "-o", folder / "out")
    assert (status, list((folder / "out").iterdir())) == (1, [])
    assert "No space left" in errors


def test_a_file_name_cannot_drive_the_terminal(cli, tmp_path):
    (tmp_path / "a\x1b[2J\n.png").write_text("text")
    assert "a\\x1b[2J\\n.png" in cli("upscale", tmp_path, "--model", MOBILE)[2]


def test_evaluate_does_not_replace_a_json_file_unasked(cli, tmp_path):
    save(tmp_path / "set" / "a.png", photo(48, 48))
    (scores := tmp_path / "scores.json").write_text("mine")
    arguments = ("evaluate", "--model", "bicubic", "--scale", 2, "--data", tmp_path / "set", "--json", scores)
    assert (cli(*arguments)[0], scores.read_text()) == (2, "mine")
    assert cli(*arguments, "--overwrite")[0] == 0
    assert "psnr" in scores.read_text()
