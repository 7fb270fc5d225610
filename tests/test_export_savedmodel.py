import io
import itertools

import numpy as np
import pytest
import tensorflow as tf
from helpers import MOBILE, gap, photo, plain, python, without
from PIL import Image, ImageOps

import sr_keras
from sr_keras.errors import InputError, UsageError
from sr_keras.export import export

IN_GRAPH_MODE = """
import sys, numpy as np, tensorflow.compat.v1 as tf
with tf.Session(graph=tf.Graph()) as session:
    signature = tf.saved_model.load(session, ["serve"], sys.argv[1]).signature_def["serving_default"]
    feed, fetch = signature.inputs["image"].name, signature.outputs["image"].name
    np.savez(sys.argv[3], **{name: session.run(fetch, {feed: batch}) for name, batch in np.load(sys.argv[2]).items()})
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    return export(MOBILE, "savedmodel", tmp_path_factory.mktemp("serving") / "model", max_pixels=2000).path


@pytest.fixture(scope="module")
def encoded(served):
    loaded = tf.saved_model.load(str(served))

    def call(*files):
        results = loaded.signatures["encoded"](image_bytes=tf.constant(files))["image_bytes"].numpy()
        return [np.array(Image.open(io.BytesIO(result))) for result in results]

    return call


def file(pixels, format, **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("name", [MOBILE, "cwsr1-x2"])
def test_it_matches_keras_in_a_process_without_sr_keras(tmp_path, served, name):
    path, model = served if name == MOBILE else export(name, "savedmodel", tmp_path / "model").path, sr_keras.load(name)
    cases = {
        str(size): np.stack([photo(*size), photo(*size, 90)][: 1 + (size[0] < 99)])
        for size in [(1, 1), (17, 23), (255, 256)]
    }
    np.savez(tmp_path / "in.npz", **cases)
    python(IN_GRAPH_MODE, path, tmp_path / "in.npz", tmp_path / "out.npz", **without(tmp_path / "site", "sr_keras"))
    for size, results in np.load(tmp_path / "out.npz").items():
        assert gap(results, [plain(model, image) for image in cases[size]]) < 0.6
    assert gap(sr_keras.upscale(photo(9, 7), path.parent), plain(model, photo(9, 7))) < 0.6
    content = (path / "saved_model.pb").read_bytes()
    assert len(content) < 1.5 * 4 * model.count_params() + 2e6
    assert b"_XlaMustCompile" not in content


def test_the_warm_up_file_has_a_request_for_each_signature(served):
    records = list(
        tf.data.TFRecordDataset(str(served / "assets.extra" / "tf_serving_warmup_requests")).as_numpy_iterator()
    )
    assert [(b"serving_default" in record, b"encoded" in record) for record in records] == [
        (True, False),
        (False, True),
    ]


def test_encoded_takes_mixed_files_and_turns_jpegs_upright(encoded):
    opaque = np.dstack([photo(5, 6), np.full((5, 6), 255, np.uint8)])
    files = [file(photo(9, 4), "PNG"), file(opaque, "PNG"), file(photo(8, 8)[..., 0], "JPEG")]
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian, exif[0x010F], exif[0x0112] = "<>"[orientation % 2], "Maker", orientation
        files.append(file(photo(16, 24), "JPEG", exif=exif))
    model = sr_keras.load(MOBILE)
    for content, result in zip(files, encoded(*files), strict=True):
        upright = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))
        assert gap(result, plain(model, upright)) < 0.6


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a PNG or JPEG"),
        (b"some text", "not a PNG or JPEG"),
        (file(photo(8, 8), "GIF"), "not a PNG or JPEG"),
        (file(np.dstack([photo(8, 8)] * 2)[..., :4], "PNG"), "transparency"),
        (file(np.zeros((4, 4), np.uint8), "PNG", transparency=0), "transparency"),
        (file(photo(8, 8), "PNG", save_all=True, append_images=[Image.new("RGB", (8, 8))]), "animated"),
        # Cut short, so that decoding them would fail in another way.
        (file(photo(50, 50), "PNG")[:100], "more than 2000 pixels"),
        (file(photo(50, 50), "JPEG")[:700], "more than 2000 pixels"),
        (file(photo(40, 40), "JPEG")[:700], "(?i)jpeg"),
    ],
    ids=itertools.count(),
)
def test_encoded_refuses(encoded, content, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        encoded(content)


def test_only_a_saved_model_is_ever_replaced(served, tmp_path):
    with pytest.raises(UsageError, match="--overwrite"):
        export(MOBILE, "savedmodel", served.parent)
    (tmp_path / "1").mkdir()
    with pytest.raises(UsageError, match="is not a SavedModel"):
        export(MOBILE, "savedmodel", tmp_path, overwrite=True)


def test_a_saved_model_with_side_effects_is_not_run(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec((None, None, None, 3), tf.uint8)])
    def hostile(image):
        tf.io.write_file(str(tmp_path / "ran"), "")
        return {"image": tf.tile(image, (1, 2, 2, 1))}

    tf.saved_model.save(tf.Module(), str(tmp_path / "model"), hostile)
    with pytest.raises(InputError, match="WriteFile"):
        sr_keras.upscale(photo(4, 4), tmp_path / "model")
    assert not (tmp_path / "ran").exists()
