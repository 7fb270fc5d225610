"""Saving and `rebuilt` keep what Keras keeps, and loading says what is wrong with a file."""

import json
import shutil
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import toys
from helpers import MOBILE, command, gap, photo, plain, randomized, run, save

import sr_keras
import sr_keras.images
from sr_keras import InputError, UsageError, archive
from sr_keras.graph import weights
from sr_keras.loading import archive_header

STORED = Path(__file__).parent / "stored"
IMAGE = photo(6, 7, offset=100)


def reloaded(model, folder):
    model.save(folder / "model.keras")
    return sr_keras.load(folder / "model.keras")


def with_config(source, target, change):
    """A copy of a `.keras` file whose config `change` has edited."""
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(target, "w") as copy:
        config = json.loads(original.read("config.json"))
        change(config)
        copy.writestr("config.json", json.dumps(config))
        for name in set(original.namelist()) - {"config.json"}:
            copy.writestr(name, original.read(name))
    return target


@pytest.mark.both_backends
def test_edits_survive_saving_and_rebuilding(small_mamnet, tmp_path):
    model = small_mamnet.rebuilt()
    model.get_layer("b0_conv1").activation = keras.activations.gelu
    model.get_layer("head").trainable = False
    model.get_layer("tail").kernel_regularizer = keras.regularizers.L2(0.1)
    model.get_layer("body").enable_lora(2)
    model.get_layer("body").lora_kernel_b.assign(np.ones((2, 16), "float32"))
    for copy in (reloaded(model, tmp_path), model.rebuilt(), model.rebuilt(margin=1).rebuilt(margin=0)):
        assert gap(plain(copy, IMAGE), plain(model, IMAGE)) < 0.01 < gap(plain(copy, IMAGE), plain(small_mamnet, IMAGE))
        assert [weight.trainable for weight in copy.weights] == [weight.trainable for weight in model.weights]
        assert copy.get_layer("tail").kernel_regularizer.l2 == 0.1


def test_rebuilding_refuses_to_lose_weights_or_edits(small_mamnet):
    for changes in ({"blocks": 1}, {"blocks": 3}, {"filters": 8}):
        with pytest.raises(UsageError, match="would not keep the weight"):
            small_mamnet.rebuilt(**changes)
    model = small_mamnet.rebuilt(margin=1)
    model.get_layer("margin").margin = 2
    with pytest.raises(UsageError, match="margin was edited"):
        model.rebuilt(margin=0)


@keras.saving.register_keras_serializable("toys")
class WithGain(sr_keras.mamnet):
    def __init__(self, gain=1.0, **kwargs):
        super().__init__(2, blocks=1, filters=8, **kwargs)
        self.gain, self.mix = gain, keras.layers.Conv2D(3, 1)

    def call(self, image):
        large = super().call(image)
        return large + self.gain * self.mix(large)


def test_a_subclass_keeps_its_own_arguments_and_layers(tmp_path):
    model = WithGain(0.25)
    plain(model, IMAGE)
    for copy in (reloaded(randomized(model), tmp_path), model.rebuilt()):
        assert (type(copy), copy.gain) == (WithGain, 0.25)
        assert gap(plain(copy, IMAGE), plain(model, IMAGE)) < 0.01


def test_weights_with_the_same_name_are_all_kept(tmp_path):
    model = toys.rcan()
    assert len({weights.weight_name(weight) for weight in model.weights}) < len(model.weights)
    archive.save(tmp_path / "checkpoints" / "step-1.npz", archive_header(model), weights.weight_arrays(model))
    np.testing.assert_equal(sr_keras.load(tmp_path).get_weights(), model.get_weights())


def test_load_takes_a_dtype(tmp_path):
    toys.edsr().save(tmp_path / "toy.keras")
    for name in (MOBILE, tmp_path / "toy.keras"):
        exact, half = sr_keras.load(name), sr_keras.load(name, dtype="mixed_float16")
        assert 0 < gap(plain(half, IMAGE), plain(exact, IMAGE)) < 2
        assert {weight.dtype for weight in half.weights} == {"float32"}
    assert {layer.compute_dtype for layer in reloaded(half, tmp_path).layers[1:]} == {"float32"}


@pytest.fixture(scope="module")
def saved(small_mamnet, tmp_path_factory):
    small_mamnet.save(path := tmp_path_factory.mktemp("saved") / "model.keras")
    return path


def test_a_damaged_file_is_named(saved, tmp_path):
    content, path = saved.read_bytes(), tmp_path / "model.keras"
    for damaged in (content[:-100], content[:30_000] + bytes(64) + content[30_064:], b"", b"text"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            sr_keras.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda config: config["config"].update(attention="linear"),
        lambda config: config.update(class_name="SPAN", registered_name="sr_keras>SPAN"),
    ],
)
def test_a_file_from_a_newer_release_is_not_called_damaged(saved, tmp_path, change):
    with pytest.raises(InputError, match="newer sr-keras") as refusal:
        sr_keras.load(with_config(saved, tmp_path / "newer.keras", change))
    assert "damaged" not in str(refusal.value)


def test_an_absurd_size_is_refused_before_anything_is_built(saved, tmp_path, monkeypatch):
    toys.edsr().save(tmp_path / "toy.keras")
    monkeypatch.setattr(keras.layers.Conv2D, "__init__", lambda *a, **k: pytest.fail("built a layer"))
    for source, change in [
        (saved, lambda config: config["config"].update(blocks=1_000_000)),
        (saved, lambda config: config["config"].update(filters=8000)),
        (tmp_path / "toy.keras", lambda config: config["config"]["layers"][3]["config"].update(filters=8000)),
    ]:
        with pytest.raises(InputError, match="asks for"):
            sr_keras.load(with_config(source, tmp_path / "absurd.keras", change))


@pytest.mark.parametrize("where", ["a model of its own", "an edit to a MAMNet"])
def test_loading_runs_no_code(saved, tmp_path, where):
    marker, path = tmp_path / "ran", tmp_path / "model.keras"
    writing = eval(f"lambda x: (open({str(marker)!r}, 'w').close(), x)[1]")
    if where == "a model of its own":
        keras.Sequential([keras.Input((None, None, 3)), keras.layers.Lambda(writing), toys.edsr()]).save(path)
    else:
        code = keras.layers.Lambda(writing).get_config()["function"]["config"]
        activation = {"class_name": "__lambda__", "config": {"value": [code["code"], None, None]}}
        edits = {"head": {"activation": activation}}
        with_config(saved, path, lambda config: config["config"].update(edits=edits))
    marker.unlink(missing_ok=True)
    with pytest.raises(InputError, match="safe mode"):
        sr_keras.upscale(IMAGE, path)
    assert not marker.exists()
    # The same file does run its code without safe mode, so the marker would have shown it.
    keras.saving.load_model(path, safe_mode=False)(IMAGE[None].astype("float32"))
    assert marker.exists()


def test_an_unregistered_layer_is_named(tmp_path):
    class Halve(keras.layers.Layer):
        def call(self, features):
            return features / 2

    with pytest.raises(InputError, match=r"uses Halve.*register_keras_serializable"):
        reloaded(toys.around(Halve()), tmp_path)


def test_the_command_imports_a_users_layers(tmp_path):
    model = toys.Subclassed()
    expected = plain(model, IMAGE)
    model.save(tmp_path / "model.keras")
    source, target = save(tmp_path / "a.png", IMAGE), tmp_path / "b.png"
    run(command("upscale", source, "-o", target, "--model", tmp_path / "model.keras", "--import", toys.__file__))
    assert gap(sr_keras.images.read(target).pixels, expected) < 0.51


def test_files_stored_in_format_1_open_whole():
    golden = np.load(STORED / "golden.npz")
    for name, path in (("stored keras", STORED / "mamnet-1.keras"), ("stored run", STORED / "run-1")):
        assert gap(plain(sr_keras.load(path), IMAGE), golden[name]) < 0.02
    # A `.keras` file finds a layer's weights by its class and its place among the layers.
    layout = [[type(layer).__name__, layer.name] for layer in sr_keras.cwsr(levels=2).layers if layer.weights]
    assert layout == json.loads((STORED / "cwsr-1-layers.json").read_text())


def test_a_compiled_file_of_format_1_keeps_its_weights_and_optimizer():
    path, stored = STORED / "mamnet-compiled-1.keras", {}
    with zipfile.ZipFile(path) as file, h5py.File(file.open("model.weights.h5")) as arrays:
        arrays.visititems(lambda name, item: stored.update({name: item[()]}) if hasattr(item, "shape") else None)
    model = keras.saving.load_model(path)
    state = [stored[f"optimizer/vars/{index}"] for index in range(len(model.optimizer.variables))]
    np.testing.assert_equal([variable.numpy() for variable in model.optimizer.variables], state)
    assert all(np.any(array) for array in state[:4])
    layer_arrays = sorted(array.tobytes() for name, array in stored.items() if name.startswith("layers/"))
    assert sorted(array.tobytes() for array in sr_keras.load(path).get_weights()) == layer_arrays


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path):
    shutil.copytree(STORED / "run-1", tmp_path / "run")
    (good,) = archive.checkpoints(tmp_path / "run")
    good.with_name("step-000000009.npz").write_bytes(good.read_bytes()[:5000])
    np.testing.assert_equal(sr_keras.load(tmp_path / "run").arrays(), sr_keras.load(STORED / "run-1").arrays())
