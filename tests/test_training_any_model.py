"""`train` on models that the package does not know."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import toys
from helpers import gap, save
from keras import layers, ops

import sr_keras
from sr_keras import fidelity, resize
from sr_keras.graph.weights import weight_arrays
from sr_keras.synthetic import dead_leaves
from sr_keras.training import start

both = pytest.mark.both_backends
SMALL = {"patch_size": 8, "batch_size": 4}


@pytest.fixture(scope="module")
def leaves(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaves")
    for seed in range(10):
        save(folder / f"{seed}.png", dead_leaves(64, 64, seed))
    return folder


def gain_over_bicubic(model):
    """In dB, on an image that training has not seen."""
    truth = dead_leaves(96, 96, seed=99)
    low_res = resize.shrink(truth, 2)
    outputs = np.asarray(model(low_res[None].astype("float32")), "float32")[0], resize.enlarge(low_res, 2)
    own, bicubic = (fidelity.psnr(*map(fidelity.luma, (output, truth))) for output in outputs)
    return own - bicubic


@pytest.mark.parametrize("build", [toys.edsr, pytest.param(toys.Subclassed, marks=both)])
def test_an_object_learns_in_place(leaves, tmp_path, capfd, caplog, build):
    model = build()
    options = {"out": tmp_path, "steps": 400, "patch_size": 16, "learning_rate": 6e-3}
    assert sr_keras.train(model, leaves, **options) is model
    assert gain_over_bicubic(model) > 0.2
    assert (capfd.readouterr().out, model.compiled) == ("", False)
    trained = weight_arrays(model)
    np.testing.assert_equal(weight_arrays(sr_keras.load(tmp_path)), trained)

    assert sr_keras.train(model, leaves, progress=pytest.fail, **options) is model
    assert "takes the weights" not in caplog.text
    np.testing.assert_equal(weight_arrays(sr_keras.train(build(), leaves, **options)), trained)
    assert "takes the weights" in caplog.text
    with pytest.raises(sr_keras.UsageError, match="layers are not the same"):
        sr_keras.train(toys.edsr(blocks=1), leaves, **options)


def test_a_keras_file_learns_through_the_command(cli, leaves, tmp_path):
    toys.rcan().save(tmp_path / "rcan.keras")
    options = ("--steps", 300, "--patch-size", 12, "--learning-rate", 4e-3)
    assert (
        cli("train", "--init", tmp_path / "rcan.keras", "--data", leaves, "--out", tmp_path / "run", *options)[0] == 0
    )
    assert gain_over_bicubic(sr_keras.load(tmp_path / "run")) > 0.2


class Penalty(layers.Layer):
    """Its weight affects nothing but a loss of its own."""

    def build(self, shape):
        self.level = self.add_weight((), "ones", name="level")

    def call(self, features):
        self.add_loss(1000 * ops.square(ops.cast(self.level, "float32")))
        return features


@pytest.mark.parametrize("precision", [pytest.param("float32", marks=both), "float16"])
def test_frozen_layers_penalties_and_lora_are_kept(leaves, tmp_path, precision):
    frozen, adapted = toys.conv(8, trainable=False), toys.conv(8)
    shrunk, penalty = toys.conv(8, bias_regularizer=keras.regularizers.L1(1e3)), Penalty()
    model = toys.around(lambda features: penalty(shrunk(adapted(frozen(features)))))
    adapted.enable_lora(2)
    shrunk.bias.assign(np.full(8, 0.5, "float32"))
    penalty.level.assign(1.0)
    fixed = [weight.numpy().copy() for weight in model.non_trainable_weights]

    options = {"steps": 20, "learning_rate": 1e-2, "precision": precision}
    sr_keras.train(model, leaves, out=tmp_path, **options, **SMALL)

    assert len(fixed) == 3
    np.testing.assert_equal([weight.numpy() for weight in model.non_trainable_weights], fixed)
    assert adapted.lora_kernel_b.numpy().any()
    assert shrunk.bias.numpy().max() < 0.45
    assert penalty.level.numpy() < 0.95


def test_an_edited_network_with_the_authors_first_weights(leaves, tmp_path):
    model = sr_keras.mamnet(2, blocks=1, filters=16, dtype="mixed_bfloat16")
    model.get_layer("b0_conv1").activation = keras.activations.gelu
    model.get_layer("head").trainable = False
    head = model.arrays()["head/kernel"]
    sr_keras.train(model, leaves, out=tmp_path, steps=2, **SMALL)
    saved = sr_keras.load(tmp_path)
    assert saved.get_layer("b0_conv1").activation is keras.activations.gelu
    assert gap(saved.arrays()["head/kernel"], head) == 0
    settings = json.loads((tmp_path / "settings.json").read_text())
    assert (settings["precision"], settings["learning_rate"], settings["units"]) == ("bfloat16", 1e-3, {})
    with pytest.raises(sr_keras.UsageError, match="layers are not the same"):
        sr_keras.train("mamnet", leaves, out=tmp_path, scale=2, blocks=1, filters=16)


def test_a_trained_object_is_told_from_a_new_one():
    assert start._beats_bicubic(sr_keras.load("mamnet-mobile-x4"), 4, 1)
    assert not start._beats_bicubic(sr_keras.cwsr(2, levels=1, soca=False, non_local=False), 2, 1)


@both
def test_dropout_and_batch_norm_resume_exactly_off_the_main_thread(leaves, tmp_path):
    def build():
        return toys.around(lambda features: layers.Dropout(0.5)(layers.BatchNormalization()(features)))

    def fail_at_step_3(progress):
        if progress.step == 3:
            raise ConnectionError

    options = {"steps": 6, "checkpoint_seconds": 0, "recipe": "paper", **SMALL}
    whole = sr_keras.train(build(), leaves, out=tmp_path / "whole", **options)
    model = build()
    with ThreadPoolExecutor(1) as thread:
        with pytest.raises(ConnectionError):
            thread.submit(
                sr_keras.train, model, leaves, out=tmp_path / "b", progress=fail_at_step_3, **options
            ).result()
        thread.submit(sr_keras.train, model, leaves, out=tmp_path / "b", **options).result()
    np.testing.assert_equal(weight_arrays(model), weight_arrays(whole))
    assert weight_arrays(model)["batch_normalization/moving_mean"].any()


def test_the_seed_decides_a_new_network_and_nothing_else():
    def first_weights(seed, global_seed):
        random.seed(global_seed)
        np.random.seed(global_seed)
        request = start.Request([], "mamnet", [2], {"blocks": 1, "filters": 4}, recipe="paper", seed=seed)
        return start.new_network(request).model.arrays(), (random.random(), np.random.random())

    (first, draws), (same, other_draws), (other, _) = first_weights(0, 1), first_weights(0, 2), first_weights(1, 1)
    np.testing.assert_equal(first, same)
    assert all((first[name] != other[name]).all() for name in first if name.endswith("kernel"))
    assert not set(draws) & set(other_draws)


@both
def test_a_student_moves_halfway_to_its_teacher(leaves, tmp_path):
    def brightened(levels):
        image = keras.Input((None, None, 3))
        shift = toys.conv(3, 1, kernel_initializer="zeros", bias_initializer=keras.initializers.Constant(levels / 40))
        enlarged = sr_keras.layers.BicubicEnlarge(2)(image)
        return keras.Model(image, enlarged + 40 * shift(0 * enlarged))

    student, teacher = brightened(0), brightened(20)
    sr_keras.train(student, leaves, out=tmp_path, teacher=teacher, steps=80, learning_rate=2e-2, **SMALL)
    assert 40 * student.weights[1].numpy() == pytest.approx([10] * 3, abs=1.5)
    assert (40 * teacher.weights[1].numpy() == 20).all()
    assert teacher.trainable


def test_what_cannot_be_trained_is_refused(leaves, tmp_path):
    class OwnStep(toys.Subclassed):
        def train_step(self, data):
            return {}

    halving = toys.around(lambda x: x + layers.UpSampling2D(2)(layers.AveragePooling2D(2)(x)))
    for model, options, message in [
        (OwnStep(), {}, "its own `train_step`"),
        (halving, {"patch_size": 9}, "that 2 divides"),
        (halving, {"scale": 4}, "enlarges x2"),
        (halving, {"stpes": 4}, "`stpes` is not an option"),
        (halving, {"steps": 2.5}, "whole number"),
        (halving, {"teacher": "mamnet-mobile-x4"}, "not x2"),
        (42, {}, "must be a Keras model"),
    ]:
        with pytest.raises(sr_keras.UsageError, match=message):
            sr_keras.train(model, leaves, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
