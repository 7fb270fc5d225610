"""Records what the named presets now give, for the tests to hold them to: `python tools/golden.py NAME...`."""

import sys
from pathlib import Path

import numpy as np

import sr_keras

TESTS = Path(__file__).parents[1] / "tests"

if __name__ == "__main__":
    sys.path.insert(0, str(TESTS))
    from helpers import photo, plain

    path = TESTS / "stored" / "golden.npz"
    golden = dict(np.load(path))
    golden |= {name: plain(sr_keras.load(name), photo(6, 7, offset=100)) for name in sys.argv[1:]}
    np.savez_compressed(path, **golden)
