"""Several devices or processes end with the weights of one, at the same global batch."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import command, gap, run

import sr_keras

TWO_TF_DEVICES = """
import sys, tensorflow as tf, sr_keras.cli
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
sys.exit(sr_keras.cli.main(sys.argv[1:]))
"""


def arguments(photos, out, *more):
    options = ("--scale", 2, "--patch-size", 8, "--batch-size", 4, "--steps", 6, "--precision", "float32")
    return ["train", *map(str, ("--data", photos, "--out", out, *options, *(more or ("--blocks", 1, "--filters", 16))))]


@pytest.fixture(scope="module")
def matches_one_device(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    assert sr_keras.cli.main(arguments(photos, out)) == 0
    expected = sr_keras.load(out).arrays()
    return lambda run: max(gap(array, expected[name]) for name, array in sr_keras.load(run).arrays().items()) < 1e-4


def test_mirrored_strategy(photos, tmp_path, matches_one_device):
    assert "cpu:0, cpu:1" in run([sys.executable, "-c", TWO_TF_DEVICES, *arguments(photos, tmp_path)]).stdout
    assert matches_one_device(tmp_path)


def test_cwsr_with_loss_scaling_under_mirrored_strategy(photos, tmp_path):
    more = ("--model", "cwsr", "--levels", 1, "--recipe", "paper", "--learning-rate", 1e-5, "--precision", "float16")
    run([sys.executable, "-c", TWO_TF_DEVICES, *arguments(photos, tmp_path, *more, "--patch-size", 2)])
    header, *_, last = (line.split(",") for line in (tmp_path / "log.csv").read_text().split())
    values = dict(zip(header, map(float, last), strict=True))
    assert values["loss"] == pytest.approx(2 * (values["shallow_image"] + values["deep_image"]), rel=1e-3)


def test_two_jax_devices(photos, tmp_path, matches_one_device):
    assert "cpu:1" in run(command(*arguments(photos, tmp_path)), KERAS_BACKEND="jax", JAX_NUM_CPU_DEVICES="2").stdout
    assert matches_one_device(tmp_path)


def test_two_jax_processes(photos, tmp_path, matches_one_device):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def worker(index):
        joining = ("--coordinator", address, "--workers", 2, "--worker", index)
        return run(command(*arguments(photos, tmp_path), *joining), KERAS_BACKEND="jax", no_proxy="127.0.0.1").stdout

    with ThreadPoolExecutor(2) as threads:
        assert "step 6" in next(iter(list(threads.map(worker, (0, 1)))))
    assert matches_one_device(tmp_path)
