"""Small networks as a researcher would write them, in plain Keras. The package knows none of them."""

import keras
import numpy as np
from keras import layers, ops


def conv(filters, size=3, **options):
    return layers.Conv2D(filters, size, padding="same", **options)


def seeded(model):
    """`model` with weights that are the same in every run, and biases that matter."""
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        shape = tuple(weight.shape)
        deviation = 0.7 / np.sqrt(np.prod(shape[:-1])) if len(shape) > 1 else 0.03
        weight.assign(rng.normal(weight.name == "gamma", deviation, shape).astype("float32"))
    return model


def around(body, filters=8, name="toy"):
    """A x2 model with `body` between its first and its last convolution."""
    image = keras.Input((None, None, 3))
    features = body(conv(filters)(layers.Rescaling(1 / 64, -2)(image)))
    large = ops.depth_to_space(conv(12)(features), 2)
    return seeded(keras.Model(image, layers.Rescaling(64.0, 128)(large), name=name))


def edsr(scale=2, blocks=2, filters=16):
    image = keras.Input((None, None, 3))
    features = shallow = conv(filters)(layers.Rescaling(1 / 64, -2)(image))
    for _ in range(blocks):
        features = features + 0.5 * conv(filters)(conv(filters, activation="relu")(features))
    features = conv(filters)(features) + shallow
    for step in (2, 2) if scale == 4 else (scale,):
        features = ops.depth_to_space(conv(filters * step**2)(features), step)
    return seeded(keras.Model(image, layers.Rescaling(64.0, 128)(conv(3)(features)), name="edsr"))


def rcan(scale=2, blocks=2, filters=16):
    """Its blocks are nested models whose layers have the same names, and it adds the enlarged input."""

    def block(index):
        features = keras.Input((None, None, filters))
        residual = conv(filters, name="second")(conv(filters, activation="relu", name="first")(features))
        squeezed = layers.Dense(4, "relu", name="squeeze")(layers.GlobalAveragePooling2D()(residual))
        gate = layers.Reshape((1, 1, filters))(layers.Dense(filters, "sigmoid", name="excite")(squeezed))
        return keras.Model(features, layers.Add()([features, layers.Multiply()([residual, gate])]), name=f"b{index}")

    image = keras.Input((None, None, 3))
    features = shallow = conv(filters)(layers.Rescaling(1 / 64, -2)(image))
    for index in range(blocks):
        features = block(index)(features)
    features = ops.depth_to_space(conv(filters * scale**2)(features + shallow), scale)
    large = 16 * conv(3)(features) + layers.UpSampling2D(scale, interpolation="bilinear")(image)
    return seeded(keras.Model(image, large, name="rcan"))


@keras.saving.register_keras_serializable("toys")
class Subclassed(keras.Model):
    def __init__(self, scale=2, **kwargs):
        super().__init__(**kwargs)
        self.scale = scale
        self.first, self.last = conv(16, activation="relu"), conv(3 * scale**2)
        self.skip = layers.UpSampling2D(scale, interpolation="bilinear")

    def call(self, image):
        correction = self.last(self.first(image / 64 - 2))
        return self.skip(image) + 16 * ops.depth_to_space(correction, self.scale)

    def get_config(self):
        return {**super().get_config(), "scale": self.scale}
