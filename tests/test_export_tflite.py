import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from helpers import MOBILE, gap, photo, plain, python, save, without

import sr_keras
from sr_keras.errors import InputError, UsageError
from sr_keras.export import checking, export
from sr_keras.synthetic import checkerboard

IN_LITERT = """
import sys, numpy as np
from ai_edge_litert.interpreter import Interpreter
runner = Interpreter(sys.argv[1]).get_signature_runner()
cases = np.load(sys.argv[2])
np.savez(sys.argv[3], **{name: runner(image=cases[name][None].astype("float32"))["image"][0] for name in cases})
"""


@pytest.mark.parametrize("name", ["mamnet-photo-x4", "cwsr1-x2"])
def test_a_float_file_matches_keras_without_tensorflow(tmp_path, name):
    report, model = export(name, "tflite", tmp_path / "a.tflite"), sr_keras.load(name)
    assert report.size < 1.5 * 4 * model.count_params() + 2e6
    cases = {str(size): photo(*size) for size in [(1, 1), (1, 5), (17, 23), (255, 256)]}
    np.savez(tmp_path / "in.npz", **cases)
    python(
        IN_LITERT,
        report.path,
        tmp_path / "in.npz",
        tmp_path / "out.npz",
        **without(tmp_path / "site", "tensorflow", "sr_keras"),
    )
    for size, result in np.load(tmp_path / "out.npz").items():
        assert gap(result, plain(model, cases[size])) < 0.1
    with pytest.raises(UsageError, match="--overwrite"):
        export(name, "tflite", report.path)


@pytest.mark.parametrize(
    ("name", "quantize", "bytes_each", "loss"),
    [
        (MOBILE, "float16", 2, 0.01),
        (MOBILE, "dynamic", 1, 0.05),
        (MOBILE, "int8", 1, 0.15),
        ("cwsr1-x2", "int8", 1, 0.15),
    ],
)
def test_quantised_files_are_small_and_lose_little(tmp_path, photos, name, quantize, bytes_each, loss):
    report = export(
        name, "tflite", tmp_path / "a.tflite", quantize=quantize, data=photos if quantize == "int8" else None
    )
    exact, quantised = sr_keras.evaluate([name, report.path], photos)
    assert quantised["psnr"] > exact["psnr"] - loss
    assert report.size < 1.5 * bytes_each * sr_keras.load(name).count_params() + (2e6 if "cwsr" in name else 2e5)
    interpreter = Interpreter(str(report.path))
    for (end,) in (interpreter.get_input_details(), interpreter.get_output_details()):
        assert (end["dtype"], end["quantization"]) == (
            (np.uint8, (1, 0)) if quantize == "int8" else (np.float32, (0, 0))
        )
    assert np.abs(sr_keras.upscale(photo(1, 1), report.path) - plain(sr_keras.load(name), photo(1, 1))).max() < 5


@pytest.mark.parametrize("gain", [1, 50])
def test_a_fixed_size_mamnet_suits_the_gpu_delegate_in_float16(cli, tmp_path, gain):
    model = sr_keras.load(MOBILE).rebuilt(dtype="mixed_float16")
    if gain > 1:  # Features on the pixels' scale, as the paper's recipe leaves them.
        arrays = model.arrays()
        model.assign(
            arrays | {"head/kernel": arrays["head/kernel"] * gain, "tail/kernel": arrays["tail/kernel"] / gain}
        )
    model.save(tmp_path / "model.keras")
    path = tmp_path / "a.tflite"
    status, output, errors = cli(
        "export", "--model", tmp_path / "model.keras", "--format", "tflite", "--out", path, "--input-size", "16x24"
    )
    assert (status, errors) == (0, "")
    assert "would reject: nothing" in output

    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(path), experimental_preserve_all_tensors=True, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    roots = [op["inputs"][0] for op in interpreter._get_ops_details() if op["op_name"] == "RSQRT"]
    for image in (checkerboard(16, 24), checkerboard(16, 24, 2), np.full((16, 24, 3), 114), photo(16, 24)):
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image[None].astype("float32"))
        interpreter.invoke()
        floats = [
            tensor["index"]
            for tensor in interpreter.get_tensor_details()
            if tensor["dtype"] == np.float32 and tensor["name"].strip() and "Conv_" not in tensor["name"][:5]
        ]
        assert max(np.abs(interpreter.get_tensor(index)).max() for index in floats) < 65504
        assert min(interpreter.get_tensor(index).min() for index in roots) > 6.2e-5

    with pytest.raises(InputError, match="without --input-size"):
        sr_keras.upscale(photo(16, 25), path)


def test_a_failed_check_leaves_what_was_there(cli, tmp_path, monkeypatch):
    (path := tmp_path / "a.tflite").write_bytes(b"before")
    monkeypatch.setitem(checking.LIMITS, "none", (-1, -1))
    status, _, errors = cli("export", "--model", MOBILE, "--format", "tflite", "--out", path, "--overwrite")
    assert (status, path.read_bytes(), list(tmp_path.iterdir())) == (1, b"before", [path])
    assert "failed its check" in errors
    assert "damaged" in cli("upscale", save(tmp_path / "a.png", photo(4, 4)), "--model", path)[2]
