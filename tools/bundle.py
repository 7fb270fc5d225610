"""Stores a trained model as a preset's weights: `python tools/bundle.py RUN sr_keras/weights/NAME.npz`."""

import sys
from pathlib import Path

import sr_keras
from sr_keras import archive
from sr_keras.loading import archive_header

if __name__ == "__main__":
    model = sr_keras.load(sys.argv[1])
    # Small tensors hold the most sensitive weights and take little room, so they stay in float32.
    arrays = {name: array.astype("float16") if array.size > 20_000 else array for name, array in model.arrays().items()}
    archive.save(Path(sys.argv[2]), archive_header(model), arrays)
