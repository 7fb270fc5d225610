import sys

import numpy as np
import onnxruntime
import pytest
import toys
from helpers import MOBILE, ROOT, gap, photo, plain, run, save, without
from PIL import Image

import sr_keras
from sr_keras import presets
from sr_keras.export import export


@pytest.mark.parametrize("name", ["small_mamnet", "small_cwsr", "own"])
def test_it_matches_keras_at_any_size(request, tmp_path, name):
    model = toys.rcan() if name == "own" else request.getfixturevalue(name)
    path = export(model, "onnx", tmp_path / "a.onnx").path
    session = onnxruntime.InferenceSession(path)
    for size in [(1, 1), (17, 23), (150, 9)]:
        batch = np.stack([photo(*size), photo(*size, 90)]).astype("float32")
        assert gap(session.run(None, {"image": batch})[0], [plain(model, image) for image in batch]) < 0.1
    assert gap(sr_keras.upscale(photo(9, 7), path), plain(model, photo(9, 7))) < 0.6


def test_it_describes_itself_and_the_example_needs_no_tensorflow(tmp_path):
    path = export(MOBILE, "onnx", tmp_path / "a.onnx").path
    metadata = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    assert (metadata["scale"], metadata["range"], metadata["terms"]) == ("2", "[0, 255]", presets.terms(MOBILE))
    source = save(tmp_path / "a.png", photo(20, 30))
    alone = without(tmp_path / "site", "tensorflow", "keras", "sr_keras", "onnx")
    run([sys.executable, ROOT / "examples" / "onnx_upscale.py", path, source, tmp_path / "b.png"], **alone)
    assert gap(Image.open(tmp_path / "b.png"), plain(sr_keras.load(MOBILE), photo(20, 30))) < 0.51
