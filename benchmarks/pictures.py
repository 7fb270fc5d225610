"""The images that the benchmarks use, cut from a mirrored tiling of the example photo."""

from pathlib import Path

import numpy as np
from PIL import Image

PHOTO = Path(__file__).parents[1] / "examples" / "astronaut.png"


def picture(height: int, width: int, offset: int = 0) -> np.ndarray:
    photo = np.array(Image.open(PHOTO))
    return np.pad(photo, [(0, height + offset), (0, width + offset), (0, 0)], "symmetric")[offset:, offset:][
        :height, :width
    ].copy()


def folder(path: Path, count: int, sides: tuple[int, int], suffix: str = ".png") -> Path:
    """`count` files whose heights and widths are spread between `sides`."""
    rng = np.random.default_rng(0)
    path.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        height, width = rng.integers(*sides, size=2, endpoint=True)
        Image.fromarray(picture(height, width, 7 * index % 256)).save(path / f"{index:03d}{suffix}")
    return path
