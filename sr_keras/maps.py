"""Draws what a MAMNet block's three paths do to an image, as in the paper's Figure 3."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from sr_keras import images
from sr_keras.errors import InputError, UsageError
from sr_keras.images.grid import Cell, labelled_grid
from sr_keras.loading import as_model
from sr_keras.models import MAMNet
from sr_keras.resize import to_pixels

MAX_PIXELS = 2_000_000  # The maps come from a single pass.
_SIDE = 256
_BLUE, _RED = np.array([33, 102, 172]), np.array([178, 24, 43])


def modulation_maps(model: MAMNet, image: np.ndarray, block: int) -> dict[str, np.ndarray]:
    """The logits of block `block`, counted from 1: "csi" and "icd" as `(C,)`, and "csd" as `(h, w, C)`."""
    if not 1 <= block <= model.arguments["blocks"]:
        raise UsageError(f"`block` must be from 1 to {model.arguments['blocks']}, got {block}.")
    present = {layer.name: layer for layer in model.layers}
    paths = [path for path in ("csi", "icd", "csd") if model.arguments[path] and f"b{block - 1}_{path}" in present]
    if not paths or model.arguments["variant"] or model.arguments["pooling"] != "global":
        raise UsageError("Maps are for a MAMNet with its own CSI, ICD or CSD path and global pooling.")
    probe = keras.Model(model.input, {path: present[f"b{block - 1}_{path}"].output for path in paths})
    maps = {path: np.asarray(value, np.float32)[0] for path, value in probe(image[None].astype("float32")).items()}
    inner = slice(model.arguments["margin"], -model.arguments["margin"] or None)
    return {path: value[inner, inner] if path == "csd" else value[0, 0] for path, value in maps.items()}


def draw_maps(
    image: Any, model: Any = "mamnet-x4", blocks: Sequence[int] = (), channels: Sequence[int] = ()
) -> np.ndarray:
    """An 8-bit RGB sheet with one row for each of `blocks`: CSI and ICD by channel, then the CSD of `channels`.

    `image` is a path or a uint8 array. Blocks and channels count from 1, and default to the paper's choice:
    the blocks at a quarter, half and all of the depth, and the middle and last channels.
    """
    model = as_model(model)
    if not isinstance(model, MAMNet):
        raise UsageError("Only MAMNet has CSI, ICD and CSD maps.")
    pixels = images.read(Path(image)).pixels if isinstance(image, str | os.PathLike) else np.atleast_3d(image)
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise InputError(f"Maps are drawn for at most {MAX_PIXELS:,} pixels; crop or shrink the image.")
    depth, width = model.arguments["blocks"], model.arguments["filters"]
    if not all(1 <= channel <= width for channel in channels):
        raise UsageError(f"`channels` must be from 1 to {width}, got {list(channels)}.")
    rgb, rows = images.as_rgb8(pixels), []
    for block in blocks or sorted({max(depth // 4, 1), max(depth // 2, 1), depth}):
        maps = modulation_maps(model, rgb, block)
        row = [(f"Block {block}", _fitted(rgb))]
        row += [_bars(path.upper(), maps[path]) for path in ("csi", "icd") if path in maps]
        if "csd" in maps:
            row += [
                _heat(f"CSD, channel {c}", maps["csd"][..., c - 1]) for c in channels or (max(width // 2, 1), width)
            ]
        rows.append(row)
    return labelled_grid(rows)


def _fitted(picture: np.ndarray) -> np.ndarray:
    step = max(picture.shape[:2]) / _SIDE
    rows, columns = (np.arange(0, side - step / 2, step).astype(int) for side in picture.shape[:2])
    return picture[rows][:, columns] if rows.size and columns.size else picture[:_SIDE, :_SIDE]


def _bars(name: str, values: np.ndarray) -> Cell:
    """One bar for each channel, from a zero line in the middle."""
    columns = values[np.arange(_SIDE) * len(values) // _SIDE]
    levels = np.linspace(1, -1, _SIDE * 3 // 4)[:, None] * max(np.abs(values).max(), 1e-9)
    filled = (np.minimum(columns, 0) <= levels) & (levels <= np.maximum(columns, 0))
    picture = np.where(filled[..., None], np.where(levels[..., None] > 0, _RED, _BLUE), 245)
    return f"{name} by channel\n{values.min():.2f} to {values.max():.2f}", picture.astype(np.uint8)


def _heat(name: str, values: np.ndarray) -> Cell:
    """Blue below the map's median and red above it."""
    centred = values - np.median(values)
    strength = np.clip(centred / max(np.percentile(np.abs(centred), 99), 1e-9), -1, 1)[..., None]
    picture = 255 + np.abs(strength) * (np.where(strength > 0, _RED, _BLUE) - 255)
    return f"{name}\n{values.min():.2f} to {values.max():.2f}", _fitted(to_pixels(picture))
