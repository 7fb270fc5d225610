import keras
import numpy as np
import pytest
import reference
from helpers import gap
from hypothesis import given, settings
from hypothesis import strategies as st

from sr_keras import layers, resize
from sr_keras.compiling import compile_function
from sr_keras.layers.covariance import square_root

pytestmark = pytest.mark.both_backends
shapes = st.tuples(st.integers(1, 2), st.integers(1, 13), st.integers(1, 13), st.sampled_from([3, 8, 20]))
few = settings(max_examples=5)


def noise(shape):
    return np.random.default_rng(0).normal(1, 1, shape).astype("float32")


def check(layer, shape, expected, tolerance=2e-4):
    """`expected` takes one float64 image and the layer's weights, which are made random."""
    layer.build(shape)
    rng = np.random.default_rng(1)
    layer.set_weights([rng.normal(0, 0.3, weight.shape) for weight in layer.weights])
    images, weights = noise(shape), [weight.astype(float) for weight in layer.get_weights()]
    # On TensorFlow this traces with unknown sizes, as exports do; the call after it has known ones.
    traced = compile_function(lambda x: layer(x), layer.variables, [keras.KerasTensor((None, None, None, shape[3]))])
    wanted = [expected(image.astype(float), weights) for image in images]
    assert gap(traced(images), wanted) < tolerance
    if keras.backend.backend() == "tensorflow":
        assert gap(layer(images), wanted) < tolerance


@few
@given(shapes)
def test_pooling(shape):
    formulas = {"variance": np.var, "mean": np.mean, "max": np.max, "power": lambda x, **k: np.mean(x**2, **k)}
    for name, formula in formulas.items():
        check(layers.GlobalPooling(name), shape, lambda x, _, f=formula: f(x, axis=(0, 1), keepdims=True))


@few
@given(shapes)
def test_modulation_paths(shape):
    check(layers.Standardize(), (shape[0], 1, 1, shape[3]), lambda x, _: reference.standardize(x))
    check(layers.ICD(), shape, lambda x, weights: reference.bottleneck(x, *weights))
    check(layers.CSD(), shape, lambda x, weights: reference.depthwise(x, *weights))


@pytest.mark.parametrize("shape", [(1, 1, 1, 3), (2, 131, 21, 3)])
def test_local_variance(shape):
    def expected(x, _):
        windows = [[np.s_[max(at - 48, 0) : at + 56] for at in range(0, size, 8)] for size in x.shape[:2]]
        return [[x[rows, columns].var((0, 1)) for columns in windows[1]] for rows in windows[0]]

    check(layers.LocalVariancePooling(), shape, expected)


@few
@given(shapes)
def test_haar_transform_and_its_inverse(shape):
    shape = (shape[0], 2 * shape[1], 2 * shape[2], shape[3])
    check(layers.HaarDWT(), shape, lambda x, _: reference.dwt(x))
    assert gap(layers.HaarIDWT()(layers.HaarDWT()(noise(shape))), noise(shape)) < 1e-5


@few
@given(shapes)
def test_soca(shape):
    check(layers.SOCA(), shape, reference.soca)


def test_newton_schulz_on_a_known_matrix():
    root = square_root(keras.ops.convert_to_tensor(np.diag([3, 1])[None], "float32"))
    assert gap(root[0], np.diag([1.732051, 0.999999])) < 1e-5


@few
@given(shapes, st.sampled_from([2, 3, 4]))
def test_bicubic(shape, scale):
    check(layers.BicubicEnlarge(scale), shape, lambda x, _: resize.enlarge(x, scale))


@pytest.mark.parametrize("bands", [None, 3])
@pytest.mark.parametrize(
    ("shape", "window"), [((1, 1, 1, 8), 45), ((2, 59, 27, 8), 45), ((1, 7, 58, 8), 45), ((2, 35, 24, 4), 7)]
)
def test_attention_equals_a_loop_over_pixels(shape, window, bands):
    check(layers.NonLocal(window, bands), shape, lambda x, weights: reference.non_local(x, weights, window // 2))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [(layers.GlobalPooling, (2, 5, 4, 3)), (lambda: layers.NonLocal(5), (1, 25, 24, 4)), (layers.SOCA, (1, 4, 4, 4))],
)
def test_gradients_match_finite_differences(layer, shape):
    images, direction = noise(shape), np.random.default_rng(2).normal(size=shape).astype("float32")
    step = keras.layers.Dense(shape[3], use_bias=False)
    model = keras.Sequential([keras.Input(shape[1:]), step, layer()])
    rng = np.random.default_rng(3)
    model.set_weights([rng.normal(0, 0.5, weight.shape) for weight in model.weights])
    kernel, target = step.get_weights()[0], np.zeros(model(images).shape, "float32")
    direction = direction[0, 0, : shape[3]]

    def loss(change):
        step.set_weights([kernel + change * direction])
        return np.mean(np.square(np.asarray(model(images), float)))

    slope = (loss(0.01) - loss(-0.01)) / 0.02
    loss(0)
    model.compile(keras.optimizers.SGD(1.0), "mse")
    model.train_on_batch(images, target)
    assert np.sum((kernel - step.get_weights()[0]) * direction) == pytest.approx(slope, rel=0.02)


def test_soca_has_finite_gradients_on_flat_features():
    model = keras.Sequential([keras.Input((3, 3, 4)), keras.layers.Dense(4), layers.SOCA()])
    model.compile("sgd", "mse")
    model.train_on_batch(np.ones((1, 3, 3, 4)), np.zeros((1, 3, 3, 4)))
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
