"""Threads share an upscaler, and a forked worker never hangs."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import toys
from helpers import MOBILE, gap, photo, python

import sr_keras
from sr_keras.export import export


@pytest.mark.parametrize("kind", ["tiles", "tflite", "own call"])
def test_threads_get_their_own_results(kind, tmp_path):
    if kind == "tflite":
        upscaler = sr_keras.Upscaler(export(toys.edsr(blocks=1), "tflite", tmp_path / "a.tflite").path)
    else:
        upscaler = (
            sr_keras.Upscaler(MOBILE, max_memory="1K") if kind == "tiles" else sr_keras.Upscaler(toys.Subclassed())
        )
    pictures = [photo(30 + 3 * index, 40, offset=9 * index) for index in range(6)]
    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(upscaler, pictures))
    assert [gap(result, upscaler(picture)) for result, picture in zip(results, pictures, strict=True)] == [0] * 6


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_worker_works_or_names_the_cure():
    code = """
import multiprocessing, numpy as np, sr_keras

def work(model):
    try:
        return sr_keras.upscale(np.zeros((4, 4, 3), "u1"), model).shape
    except sr_keras.RunError as error:
        return "spawn" in str(error)

def in_a_fork(*models):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.map_async(work, models).get(200))

in_a_fork("mamnet-mobile-x2")
work("mamnet-mobile-x2")
sr_keras.mamnet(2, blocks=1)
in_a_fork("mamnet-mobile-x2", "mamnet-x3", "bicubic")
"""
    assert python(code).splitlines() == ["[(8, 8, 3)]", "[True, True, (16, 16, 3)]"]
