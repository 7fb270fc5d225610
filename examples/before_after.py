"""Draws the README's picture: a crop of the example, enlarged by bicubic and by the default preset."""

from pathlib import Path

import numpy as np
from PIL import Image

import sr_keras
from sr_keras.images.grid import labelled_grid

HERE = Path(__file__).parent

photo = np.array(Image.open(HERE / "astronaut.png"))
cells = [(name, sr_keras.upscale(photo, name)[60:460, 260:660]) for name in ("bicubic", "mamnet-photo-x4")]
Image.fromarray(labelled_grid([cells])).save(HERE.parent / "docs" / "before-after.png", optimize=True)
