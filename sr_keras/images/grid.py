"""Lays out labelled pictures in rows."""

import itertools
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Cell = tuple[str, np.ndarray]  # A label of one or two lines, and 8-bit RGB.
_GAP, _LINE = 8, 17


def labelled_grid(rows: Sequence[Sequence[Cell]]) -> np.ndarray:
    cells = list(itertools.chain(*rows))
    caption = _LINE * max(label.count("\n") + 1 for label, _ in cells) + 3
    width = max(160, *(pixels.shape[1] for _, pixels in cells))
    heights = [caption + max(len(pixels) for _, pixels in row) + _GAP for row in rows]
    sheet = Image.new("RGB", ((width + _GAP) * max(map(len, rows)) + _GAP, sum(heights) + _GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for row, top in zip(rows, itertools.accumulate(heights, initial=_GAP), strict=False):
        for (label, pixels), left in zip(row, itertools.count(_GAP, width + _GAP), strict=False):
            for index, line in enumerate(label.encode(errors="replace").decode().split("\n")):
                while draw.textlength(line, font) > width:  # A path's end says more than its start.
                    line = "..." + line[4:]
                draw.text((left, top + index * _LINE), line, "black", font)
            sheet.paste(Image.fromarray(pixels), (left, top + caption))
    return np.asarray(sheet)
