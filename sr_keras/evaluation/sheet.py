"""A sheet of labelled crops: for each image, bicubic, each model and the truth."""

from typing import Any

import numpy as np

from sr_keras import fidelity, resize
from sr_keras.images.grid import Cell, labelled_grid

CROP, ZOOM, IMAGES_PER_SET = 96, 2, 14


class Sheet:
    """Pass `add` to `evaluate` as its watcher, then call `draw`."""

    def __init__(self) -> None:
        self._sets: dict[tuple[str, int], dict[str, tuple[tuple[slice, slice], list[Cell]]]] = {}

    def add(
        self,
        result: dict[str, Any],
        image: dict[str, Any],
        low_res: np.ndarray,
        enlarged: np.ndarray,
        truth: np.ndarray,
    ) -> None:
        scale, name = result["scale"], image["name"]
        rows = self._sets.setdefault((result["data"], scale), {})
        if name not in rows and len(rows) < IMAGES_PER_SET:
            bicubic = resize.enlarge(low_res, scale)
            window = _hardest_window(fidelity.luma(bicubic) - fidelity.luma(truth))
            cells = [
                _cell(f"bicubic x{scale}\n{_psnr(bicubic, truth, scale):.2f} dB", bicubic[window]),
                _cell(f"truth\n{name}", truth[window]),
            ]
            rows[name] = window, cells
        if name in rows and result["model"] != "bicubic":
            window, cells = rows[name]
            cells.insert(-1, _cell(f"{result['model']}\n{_psnr(enlarged, truth, scale):.2f} dB", enlarged[window]))

    def draw(self) -> np.ndarray:
        return labelled_grid([cells for rows in self._sets.values() for _, cells in rows.values()])


def _psnr(enlarged: np.ndarray, truth: np.ndarray, scale: int) -> float:
    """Labels give PSNR, whichever metrics are being reported."""
    return fidelity.psnr(fidelity.luma(enlarged, scale), fidelity.luma(truth, scale))


def _cell(label: str, crop: np.ndarray) -> Cell:
    return label, resize.to_pixels(crop).repeat(ZOOM, axis=0).repeat(ZOOM, axis=1)


def _hardest_window(error: np.ndarray) -> tuple[slice, slice]:
    """The crop that bicubic gets most wrong."""
    tops, lefts = (range(0, max(side - CROP, 0) + 1, CROP // 4) for side in error.shape)
    windows = [np.s_[top : top + CROP, left : left + CROP] for top in tops for left in lefts]
    return max(windows, key=lambda window: np.square(error[window]).sum())
