"""The minimal PyTorch script that the command is timed against: `python -m benchmarks.script SCALE OUT IMAGE...`."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.pytorch import FASTEST_EAGER, upscaler

if __name__ == "__main__":
    upscale = upscaler("mamnet", int(sys.argv[1]), FASTEST_EAGER)
    for path in map(Path, sys.argv[3:]):
        Image.fromarray(upscale(np.array(Image.open(path).convert("RGB")))).save(Path(sys.argv[2]) / path.name)
