"""HEIC, whose codec libvips's wheel lacks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import pillow_heif

from sr_keras.images.decoding import keep_exif
from sr_keras.images.picture import Metadata, Picture

_SRGB_PRIMARIES, _HDR_TRANSFERS = (1, 2), (16, 18)  # As ITU-T H.273 numbers them. 2 is "unspecified".


@contextmanager
def opened(file: BinaryIO) -> Iterator[pillow_heif.HeifFile]:
    """The file, not yet decoded. Every failure is raised as a `ValueError`."""
    try:
        yield pillow_heif.open_heif(file, convert_hdr_to_8bit=False)
    except (EOFError, SyntaxError, RuntimeError, OSError) as error:
        raise ValueError(error) from None


def decode(heif: pillow_heif.HeifFile) -> Picture:
    """The primary image, which libheif turns upright."""
    pixels, info = np.atleast_3d(np.array(heif)), heif.info
    if pixels.dtype == np.uint16:
        pixels |= pixels >> info["bit_depth"]  # The low bits come as zeros, which leaves white short of 65535.
    if heif.premultiplied_alpha:
        peak = np.iinfo(pixels.dtype).max
        pixels[..., :-1] = np.minimum(pixels[..., :-1] * (np.float32(peak) / np.maximum(pixels[..., -1:], 1)), peak)
    metadata = Metadata(icc_profile=info.get("icc_profile") or b"", xmp=info.get("xmp") or b"", lossy=True)
    keep_exif(info.get("exif") or b"", metadata)
    if len(heif) > 1 or info.get("depth_images") or info.get("aux"):
        metadata.left_out.append("the extra images (such as a burst, depth map or HDR gain map)")
    tags = info.get("nclx_profile")
    if tags and (tags["color_primaries"] not in _SRGB_PRIMARIES or tags["transfer_characteristics"] in _HDR_TRANSFERS):
        codes = bytes([tags["color_primaries"], tags["transfer_characteristics"], 0, 1])  # Then RGB, at full range.
        metadata.png_chunks += [] if metadata.icc_profile else [(b"cICP", codes)]
    return Picture(pixels, metadata=metadata)


def needs_png(heif: pillow_heif.HeifFile) -> bool:
    """Whether JPEG would lose its transparency or its depth."""
    return bool(heif.has_alpha or heif.info["bit_depth"] > 8)
