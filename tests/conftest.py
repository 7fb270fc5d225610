import os
import re

import pytest
from helpers import photo, randomized, save
from hypothesis import HealthCheck, settings

import sr_keras
from sr_keras.cli import main
from sr_keras.tiling import sweep

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # The expected values and runtimes are a CPU's.
if hasattr(os, "sched_setaffinity") and (worker := os.environ.get("PYTEST_XDIST_WORKER")):
    # A core each: the runtimes' idle threads spin, which makes workers that share cores several times slower.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[int(worker.removeprefix("gw")) % len(cores) :: 2])
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=12, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left running one alone at the end."""
    longest = ("test_jax", "test_export", "test_models", "test_runtimes", "test_training", "test_distributed")
    items.sort(key=lambda item: next((i for i, name in enumerate(longest) if name in item.path.name), len(longest)))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["SR_KERAS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def small_mamnet():
    return randomized(sr_keras.mamnet(2, blocks=2, filters=16))


@pytest.fixture(scope="session")
def small_cwsr():
    return randomized(sr_keras.cwsr(2, levels=1))


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for index in range(10):
        save(folder / f"{index}.png", photo(72 + index, 90, offset=15 * index))
    return folder


@pytest.fixture
def tile_count(monkeypatch):
    """The most exact tiles that an axis was cut into."""
    counts, spans = [1], sweep.spans
    monkeypatch.setattr(sweep, "spans", lambda *arguments: counts.append(len(spans(*arguments))) or spans(*arguments))
    return lambda: max(counts)


@pytest.fixture
def cli(capfd):
    """Runs the command in this process, and returns its status, output and errors."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        output, errors = capfd.readouterr()
        return status, output, re.sub(r"Preparing the model.*\n", "", errors)  # It depends on the tests before.

    return run
