import sys

import numpy as np
import pytest
import reference
from helpers import MOBILE, ROOT, gap, photo, python, run, save

import sr_keras
from sr_keras import images, presets
from sr_keras.maps import modulation_maps


def test_help_and_models_load_no_heavy_library():
    code = """
import contextlib, sys, sr_keras.cli
for arguments in (["--help"], ["models", "--verbose"]):
    with contextlib.suppress(SystemExit):
        sr_keras.cli.main(arguments)
print({"keras", "tensorflow", "pyvips", "openvino"} & sys.modules.keys())
"""
    output = python(code)
    assert output.endswith("set()\n")
    assert all(word in output for word in (*presets.catalogue(), "Training data", "research"))


@pytest.mark.parametrize("script", ["train", "evaluate", "export"])
def test_the_scripts_are_the_subcommands(script):
    result = run([sys.executable, str(ROOT / f"{script}.py")], check=False)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert f"sr-keras {script} --help" in result.stderr


def test_maps(cli, tmp_path):
    model, image = sr_keras.load(MOBILE), photo(20, 30)
    maps = modulation_maps(model, image, 2)
    assert (maps["csd"].shape, maps["csi"].mean()) == ((20, 30, 32), pytest.approx(0, abs=1e-5))
    assert gap(maps["icd"], reference.bottleneck(maps["csi"], *model.get_layer("b1_icd").get_weights())) < 1e-4
    source = save(tmp_path / "a.png", image)
    assert cli("maps", source, "--model", MOBILE, "-o", tmp_path / "maps.png")[0] == 0
    assert np.array_equal(images.read(tmp_path / "maps.png").pixels, sr_keras.draw_maps(image, model))
    assert cli("maps", source, "--model", MOBILE, "-o", tmp_path / "b.png", "--blocks", 5)[0] == 2
