import base64
import http.server
import io
import itertools
import json
import sys
import threading

import numpy as np
import pytest
import tensorflow as tf
from helpers import MOBILE, ROOT, SHARED, gap, needs_shared, photo, plain, run, save, without
from PIL import Image, ImageCms, ImageOps

import sr_keras
from sr_keras.errors import InputError, UsageError
from sr_keras.export import export

IN_GRAPH_MODE = """
import sys, numpy as np, tensorflow.compat.v1 as tf
with tf.Session(graph=tf.Graph()) as session:
    signatures = tf.saved_model.load(session, ["serve"], sys.argv[1]).signature_def
    signature = signatures["serving_default"]
    feed, fetch = signature.inputs["image"].name, signature.outputs["image"].name
    np.savez(sys.argv[3], **{name: session.run(fetch, {feed: batch}) for name, batch in np.load(sys.argv[2]).items()})
    png = session.run(tf.io.encode_png(np.zeros((4, 4, 3), "uint8")))
    session.run(signatures["encoded"].outputs["image_bytes"].name, {"image_bytes:0": [png]})
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    return export(MOBILE, "savedmodel", tmp_path_factory.mktemp("serving") / "modèle 模型", max_pixels=2000).path


@pytest.fixture(scope="module")
def loaded(served):
    return tf.saved_model.load(str(served))


@pytest.fixture(scope="module")
def encoded(loaded):
    def call(*files):
        results = loaded.signatures["encoded"](image_bytes=tf.constant(files))["image_bytes"].numpy()
        return [Image.open(io.BytesIO(result)) for result in results]

    return call


def file(pixels, format, mode=None, **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(buffer, format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("name", [MOBILE, "cwsr1-x2"])
def test_it_matches_keras_in_a_process_without_sr_keras(tmp_path, served, name):
    path, model = served if name == MOBILE else export(name, "savedmodel", tmp_path / "model").path, sr_keras.load(name)
    cases = {
        str(size): np.stack([photo(*size), photo(*size, 90)][: 1 + (size[0] < 99)])
        for size in [(1, 1), (17, 23), (150, 9)]
    }
    np.savez(tmp_path / "in.npz", **cases)
    arguments = [sys.executable, "-c", IN_GRAPH_MODE, path, tmp_path / "in.npz", tmp_path / "out.npz"]
    log = run(arguments, TF_CPP_MIN_LOG_LEVEL="0", **without(tmp_path / "site", "sr_keras")).stderr
    assert "meta_optimizer" not in log  # Where Grappler reports a pass that failed.
    for size, results in np.load(tmp_path / "out.npz").items():
        assert gap(results, [plain(model, image) for image in cases[size]]) < 0.6
    assert gap(sr_keras.upscale(photo(9, 7), path.parent), plain(model, photo(9, 7))) < 0.6
    content = (path / "saved_model.pb").read_bytes()
    assert len(content) < 1.5 * 4 * model.count_params() + 2e6
    assert b"_XlaMustCompile" not in content


def test_tf_servings_own_protos_parse_the_warm_up_requests_and_they_run(served, loaded):
    logs = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
    records = tf.data.TFRecordDataset(str(served / "assets.extra" / "tf_serving_warmup_requests"))
    requests = [logs.PredictionLog.FromString(record.numpy()).predict_log.request for record in records]
    assert [request.model_spec.signature_name for request in requests] == ["serving_default", "encoded"]
    for request in requests:
        inputs = {name: tf.constant(tf.make_ndarray(value)) for name, value in request.inputs.items()}
        assert loaded.signatures[request.model_spec.signature_name](**inputs).keys() == inputs.keys()


def test_serving_default_has_the_pixel_limit_that_its_metadata_gives(served, loaded):
    metadata = json.loads((served / "assets.extra" / "sr_keras.json").read_text())
    assert (metadata["max_pixels"], metadata["scale"], metadata["preset"]) == (2000, 2, MOBILE)
    for shape in [(1, 41, 50, 3), (2, 21, 50, 3)]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="more than 2000 pixels"):
            loaded.signatures["serving_default"](image=tf.zeros(shape, tf.uint8))
    with pytest.raises(InputError, match="--max-pixels"):
        sr_keras.upscale(photo(50, 50), served)
    assert (
        gap(sr_keras.upscale(photo(50, 50), served, approximate_tiles=True), sr_keras.upscale(photo(50, 50), MOBILE))
        < 20
    )


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_encoded_takes_opaque_pngs_of_few_bits(encoded, bits):
    buffer, image = io.BytesIO(), Image.fromarray(photo(9, 8)).quantize(2**bits)
    image.save(buffer, "PNG", bits=bits)
    assert gap(*encoded(buffer.getvalue()), plain(sr_keras.load(MOBILE), np.array(image.convert("RGB")))) < 0.6


@needs_shared
def test_encoded_takes_pngsuites_opaque_files_and_no_others(encoded):
    for path in (SHARED / "data" / "formats" / "pngsuite").glob("*.png"):
        if path.name.startswith(("tb", "tp1")) or path.name[5] == "a":
            with pytest.raises(tf.errors.InvalidArgumentError, match="transparency"):
                encoded(path.read_bytes())
        else:
            assert encoded(path.read_bytes())[0].width == 2 * Image.open(path).width


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
@pytest.mark.parametrize(
    ("mode", "space", "spare"), [("RGB", b"RGB ", 0), ("RGB", b"RGB ", 140_001), ("L", b"GRAY", 3)]
)
def test_encoded_keeps_the_colour_profile(encoded, format, mode, space, spare):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile[:16] + space + profile[20:] + np.random.default_rng(0).bytes(spare)
    with_profile, without_profile = encoded(
        file(photo(8, 8), format, mode, icc_profile=profile), file(photo(8, 8), format)
    )
    assert (with_profile.info["icc_profile"], with_profile.mode) == (profile, mode)
    assert "icc_profile" not in without_profile.info
    with_profile.verify()


def test_the_rest_example_shows_the_servers_error_and_writes_nothing(loaded, tmp_path):
    class StandIn(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            files = tf.constant([base64.b64decode(instance["b64"]) for instance in request["instances"]])
            try:
                (png,) = loaded.signatures[request["signature_name"]](image_bytes=files)["image_bytes"].numpy()
                status, answer = 200, {"predictions": [{"b64": base64.b64encode(png).decode()}]}
            except tf.errors.InvalidArgumentError as error:
                status, answer = 400, {"error": error.message}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client = [sys.executable, ROOT / "examples" / "rest_client.py", f"http://127.0.0.1:{server.server_port}"]
        run([*client, save(tmp_path / "a.png", photo(4, 5)), tmp_path / "b.png"], no_proxy="*")
        refused = run([*client, save(tmp_path / "a.gif", photo(4, 5)), tmp_path / "c.png"], check=False, no_proxy="*")
        server.shutdown()
    assert Image.open(tmp_path / "b.png").size == (10, 8)
    assert (refused.returncode, (tmp_path / "c.png").exists()) == (1, False)
    assert "not a PNG or JPEG" in refused.stderr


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
        (file(photo(8, 8), "JPEG", "CMYK"), "CMYK"),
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
