"""Any Keras model of the contract's shape is upscaled, scored and exported as it is."""

import pickle

import keras
import numpy as np
import pytest
import toys
from helpers import FASTEST, gap, needs_openvino, photo, plain, randomized, save, tiled
from keras import layers, ops

import sr_keras
from sr_keras import InputError, UsageError, fidelity, images, resize
from sr_keras.export import export
from sr_keras.graph import folding, inference
from sr_keras.graph.contract import measure
from sr_keras.graph.layer_graph import LayerGraph
from sr_keras.graph.staging import make_plan

IMAGE = photo(45, 70)
TOYS = {"edsr": lambda: toys.edsr(4), "rcan": toys.rcan, "subclassed": toys.Subclassed}


@pytest.fixture(scope="module", params=TOYS)
def toy(request, tmp_path_factory):
    """A model, and its file."""
    model = TOYS[request.param]()
    plain(model, IMAGE)
    model.save(path := tmp_path_factory.mktemp("toy") / "toy.keras")
    return model, path


def test_a_toy_is_upscaled_and_scored(toy, cli, tmp_path):
    model, path = toy
    expected, is_subclassed = plain(model, IMAGE), isinstance(model, toys.Subclassed)
    source = save(tmp_path / "set" / "a.png", IMAGE)
    assert cli("upscale", source, "--model", path, "--precision", "float32", "-o", tmp_path / "b.png")[0] == 0
    assert gap(images.read(tmp_path / "b.png").pixels, expected) < 0.51
    upscaler = sr_keras.Upscaler(path, precision="float32")
    assert upscaler.runtime().name == ("the model's own call" if is_subclassed else FASTEST)

    scale = upscaler.scale
    truth = resize.crop_to_multiple(IMAGE, scale)
    output = resize.to_pixels(plain(model, resize.shrink(truth, scale)))
    (result,) = sr_keras.evaluate(path, source.parent)
    score = fidelity.psnr(fidelity.luma(output, scale), fidelity.luma(truth, scale))
    assert result["psnr"] == pytest.approx(score, abs=0.01)


def test_a_toy_is_exported(toy, tmp_path):
    model, _ = toy
    format, name = ("savedmodel", "saved") if model.name == "rcan" else ("tflite", "a.tflite")
    export(model, format, tmp_path / name)
    assert gap(sr_keras.upscale(IMAGE, tmp_path / name), plain(model, IMAGE)) < 0.51


@needs_openvino
def test_int8_serves_a_toy(photos, tmp_path):
    model = toys.rcan()
    assert 0.02 < gap(tiled(IMAGE, model, "1G", precision="int8"), plain(model, IMAGE)) < 2
    file = export(model, "tflite", tmp_path / "a.tflite", quantize="int8", data=photos).path
    assert gap(sr_keras.upscale(IMAGE, file), plain(model, IMAGE)) < 2
    with pytest.raises(UsageError, match="int8 needs a functional model"):
        sr_keras.upscale(IMAGE, toys.Subclassed(), precision="int8")


@pytest.mark.parametrize(("format", "name"), [("tf_saved_model", "saved"), ("litert", "a.tflite")])
def test_kerass_own_exports_work_as_models(tmp_path, format, name):
    model = toys.edsr(blocks=1)
    model.export(str(tmp_path / name), format=format, verbose=False)
    assert gap(sr_keras.upscale(IMAGE, tmp_path / name), plain(model, IMAGE)) < 0.51


def many_kinds_of_layer(features):
    features = toys.conv(8, dilation_rate=3)(features)
    features = layers.PReLU(shared_axes=(1, 2))(layers.DepthwiseConv2D((2, 5), padding="same")(features))
    features = features * ops.sigmoid(layers.GlobalMaxPooling2D(keepdims=True)(features))
    features = layers.Conv2D(8, 3)(layers.ZeroPadding2D(1)(features))
    first, second = ops.split(layers.LayerNormalization()(features), 2, axis=-1)
    features = layers.Concatenate()([first - ops.mean(first, axis=(1, 2), keepdims=True), ops.tanh(second)])
    return keras.Sequential([toys.conv(8), layers.BatchNormalization(), sr_keras.layers.SOCA()])(features)


def u_net(features):
    coarse = layers.MaxPooling2D()(toys.conv(8, 5, strides=2)(features))
    coarse = layers.UpSampling2D(2, interpolation="bilinear")(toys.conv(8)(coarse))
    return features + layers.Conv2DTranspose(8, 4, 2, padding="same")(coarse)


@pytest.mark.parametrize(
    "build",
    [lambda: toys.edsr(3), toys.rcan, lambda: toys.around(many_kinds_of_layer), lambda: toys.around(u_net)],
    ids=["edsr", "rcan", "many kinds of layer", "u-net"],
)
def test_tiles_equal_one_pass(build, tile_count):
    model, image = build(), photo(132, 108)
    assert gap(tiled(image, model), plain(model, image)) < 0.02
    assert tile_count() > 1


def test_a_model_that_needs_a_multiple_takes_any_size(tmp_path):
    model, image = toys.around(u_net), photo(9, 14)
    expected = plain(model, np.pad(image, [(0, 3), (0, 2), (0, 0)], "edge"))[:18, :28]
    for each in (model, export(model, "tflite", tmp_path / "a.tflite").path):
        assert gap(sr_keras.upscale(image, each, precision="float32"), expected) < 0.51


class Blur(layers.Layer):
    def call(self, features):
        return ops.average_pool(features, 9, 1, "same")


class WiderCSD(sr_keras.layers.CSD):
    def call(self, features):
        return super().call(super().call(features))


@pytest.mark.parametrize(
    "body",
    [
        Blur(),
        WiderCSD(),
        layers.GroupNormalization(2),
        layers.Softmax(axis=1),
        layers.Activation(lambda features: features - ops.mean(features)),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_an_unknown_layer_is_never_taken_for_pointwise(body):
    model = toys.around(body)
    plan = make_plan(LayerGraph.of(model), measure(model))
    assert type(body).__name__ in plan.unknown


def test_an_unknown_layer_runs_in_one_pass_or_in_approximate_tiles():
    model, image = toys.around(Blur()), photo(150, 70)
    assert gap(tiled(image, model, "1G"), plain(model, image)) < 0.02
    with pytest.raises(InputError, match=r"\(Blur\).*--approximate-tiles"):
        tiled(image, model)
    shares = []
    upscaler = sr_keras.Upscaler(model, max_memory="1K", approximate_tiles=True)
    assert gap(upscaler.enlarge(image.astype("float32"), shares.append), plain(model, image)) < 0.02
    assert len(shares) > 1


class NeedsItsSize(layers.Layer):
    def call(self, features):
        return features * (2 if features.shape[1] > 20 else 1)

    def compute_output_shape(self, shape):
        return shape


def test_a_model_that_cannot_be_traced_runs_as_it_is():
    model = toys.around(NeedsItsSize())
    assert gap(sr_keras.upscale(IMAGE, model), plain(model, IMAGE)) < 0.51


@pytest.mark.both_backends
def test_an_edit_counts_at_once(small_mamnet):
    model, image = small_mamnet.rebuilt(), photo(9, 7)
    before = sr_keras.Upscaler(model, precision="float32")
    model.get_layer("b0_conv1").activation = keras.activations.gelu
    after = sr_keras.Upscaler(model, precision="float32")
    assert gap(after(image), plain(model, image)) < 0.51
    assert after.runtime().name == FASTEST
    assert gap(before(image), plain(small_mamnet, image)) < 0.51 < gap(before(image), after(image))
    assert before.label != after.label


class Brighter(sr_keras.mamnet):
    def call(self, image):
        return super().call(image) + 30


def test_a_subclasss_call_is_run_and_exported(tmp_path):
    model = randomized(Brighter(2, blocks=1, filters=8))
    for each in (model, export(model, "tflite", tmp_path / "a.tflite").path):
        assert gap(sr_keras.upscale(IMAGE, each), plain(model, IMAGE)) < 0.51


def test_a_layer_with_a_patched_call_is_not_dropped():
    model = toys.edsr(blocks=1)
    layer = model.layers[-2]
    layer.call = lambda features, call=layer.call: call(features) * 0.5
    assert gap(sr_keras.upscale(IMAGE, model), plain(model, IMAGE)) < 0.51


def test_a_wrong_rewrite_is_caught_by_the_probe(monkeypatch):
    monkeypatch.setattr(folding._AddOffset, "__call__", lambda _, packed: packed)
    model = toys.edsr(blocks=1)
    assert folding.FOLDED not in inference.inference_graph(model, measure(model)).steps
    assert gap(sr_keras.upscale(IMAGE, model, precision="float32"), plain(model, IMAGE)) < 0.51


@pytest.mark.both_backends
@pytest.mark.parametrize("build", [lambda: toys.edsr(4), lambda: toys.rcan(3)], ids=["edsr", "rcan"])
def test_any_linear_tail_is_folded_exactly(build):
    model = build()
    graph = inference.inference_graph(model)
    assert folding.FOLDED in graph.steps
    for size in [(1, 1), (2, 5), (6, 7)]:
        image = photo(*size)[None].astype("float32")
        assert gap(graph(ops.convert_to_tensor(image)), model(image)) < 0.01


def test_an_upscaler_survives_pickling(toy):
    upscaler = sr_keras.Upscaler(toy[1], precision="float32", max_memory="1G")
    copy = pickle.loads(pickle.dumps(upscaler))
    assert (copy.label, copy.max_memory) == (upscaler.label, 2**30)
    assert gap(copy(IMAGE), upscaler(IMAGE)) == 0


def sequence(*body, shape=(None, None, 3)):
    return keras.Sequential([keras.Input(shape), *body])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sequence(layers.UpSampling2D(), shape=(48, 48, 3)), r"fixed input size, 48x48.*None, None, 3"),
        (lambda: sequence(layers.UpSampling2D(), shape=(None, None, 1)), r"takes \(None, None, None, 1\)"),
        (lambda: sequence(layers.UpSampling2D(), toys.conv(1)), r"into \(b, 34, 46, 1\)"),
        (lambda: sequence(layers.UpSampling2D(), layers.Conv2D(3, 3)), 'padding="same"'),
        (lambda: sequence(layers.UpSampling2D((2, 3))), r"into \(b, 34, 69, 3\)"),
        (lambda: sequence(toys.conv(3)), "same size.*BicubicEnlarge"),
        (lambda: sequence(layers.UpSampling2D(), layers.Activation("sigmoid")), r"0-1.*Rescaling"),
        (lambda: sequence(layers.UpSampling2D(), layers.Rescaling(float("nan"))), "NaN"),
    ],
)
def test_a_model_outside_the_contract_is_told_what_to_change(build, message):
    with pytest.raises(InputError, match=message):
        sr_keras.upscale(IMAGE, build())


def test_a_nan_that_only_some_images_cause_is_an_error():
    model = toys.around(lambda features: ops.sqrt(ops.var(features, axis=(1, 2), keepdims=True) - 1e-3) * features)
    upscaler = sr_keras.Upscaler(model, precision="float32")
    assert upscaler(IMAGE).std() > 1
    with pytest.raises(InputError, match="NaN"):
        upscaler(photo(1, 1))
