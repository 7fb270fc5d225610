"""GeoTIFF's tags, which tie an image's pixels to places on a map."""

import numpy as np

from sr_keras.images import ifd

_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _KEYS, _RPC = 33550, 33922, 34264, 34735, 50844
# With the keys' numbers and text, and GDAL's metadata and no-data value.
TAGS = {_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _KEYS, _RPC, 34736, 34737, 42112, 42113}
_RASTER_TYPE_KEY, _PIXEL_IS_POINT = 1025, 2


def resized(tags: ifd.Directory, across: float, down: float) -> ifd.Directory:
    """The tags of an image that covers the same ground with `across` and `down` times as many pixels."""
    factors = np.array([across, down])
    # A position p becomes p * factor + shift. The shift is 0 if positions count from the first pixel's corner.
    centre_shift = (factors - 1) / 2
    shift = centre_shift if _counts_from_centre(tags) else np.zeros(2)
    scale, ties, matrix, rpc = (
        np.array(ifd.numbers(tags, code), float) for code in (_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _RPC)
    )
    changed = {}
    if len(scale) >= 2:
        scale[:2] /= factors
        changed[_PIXEL_SCALE] = scale
    if len(ties) and len(ties) % 6 == 0:
        ties = ties.reshape(-1, 6)  # Column, row and height in the image, then x, y and z on the map.
        ties[:, :2] = ties[:, :2] * factors + shift
        changed[_TIE_POINTS] = ties
    if len(matrix) == 16:
        matrix = matrix.reshape(4, 4)
        matrix[:, :2] /= factors
        matrix[:, 3] -= matrix[:, :2] @ shift
        changed[_TRANSFORMATION] = matrix
    if len(rpc) == 92:
        # A satellite's camera model always counts from the centre, and gives the row before the column.
        offsets, scales = [3, 2], [8, 7]
        rpc[offsets] = rpc[offsets] * factors + centre_shift
        rpc[scales] *= factors
        changed[_RPC] = rpc
    return tags | {code: ifd.tag(ifd.DOUBLE, values) for code, values in changed.items()}


def _counts_from_centre(tags: ifd.Directory) -> bool:
    keys = ifd.numbers(tags, _KEYS)  # A header of four numbers, then each key's id, place, count and value.
    return (_RASTER_TYPE_KEY, _PIXEL_IS_POINT) in zip(keys[4::4], keys[7::4], strict=False)
