"""The networks that sr-keras is timed against are the published ones."""

import importlib.util

import pytest
from helpers import ROOT, python


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="the `bench` extra is not installed")
def test_the_peers_have_their_published_sizes():
    # In a process of its own, since PyTorch and TensorFlow do not share one well.
    code = """
import torch
from benchmarks.pytorch import build
for name in ("rlfn", "real-esrgan", "edsr", "mamnet", "cwsr"):
    network = build(name, 4).eval()
    assert network(torch.zeros(1, 3, 16, 18)).shape == (1, 3, 64, 72)
    print(sum(weight.numel() for weight in network.parameters()) // 1000)
"""
    assert python(code, PYTHONPATH=str(ROOT)).split() == ["543", "1213", "1517", "1537", "16204"]
