"""Decodes an animation a frame at a time, each frame as a viewer would show it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyvips
from PIL import AvifImagePlugin

from sr_keras.images import decoding, vips
from sr_keras.images.picture import Metadata, Picture
from sr_keras.images.pillow import from_pillow


def read_with_vips(file: BinaryIO, kind: str, metadata: Metadata) -> Iterator[Picture]:
    """GIF or WebP, which libvips shows as one tall image."""
    strip = decoding.load(file, kind, n=-1)
    height, region = strip.get_page_height(), pyvips.Region.new(strip)
    metadata.plays = strip.get("loop")
    for index, duration in enumerate(strip.get("delay")):
        samples = region.fetch(0, index * height, strip.width, height)
        frame = vips.wrap(np.frombuffer(samples, np.uint8).reshape(height, strip.width, strip.bands))
        yield decoding.decode(strip, replace(metadata, duration=duration, left_out=[]), frame)


def read_avif(file: BinaryIO) -> Iterator[Picture]:
    """Through Pillow, since libvips sees only a still."""
    with opened_avif(file) as image:
        metadata = Metadata(icc_profile=image.info.get("icc_profile") or b"", lossy=True)
        for index in range(image.n_frames):
            image.seek(index)
            pixels = from_pillow(image.copy())
            yield Picture(pixels, metadata=replace(metadata, duration=image.info["duration"]))


@contextmanager
def opened_avif(file: BinaryIO) -> Iterator[AvifImagePlugin.AvifImageFile]:
    """Every failure is raised as a `ValueError`."""
    file.seek(0)
    try:
        yield AvifImagePlugin.AvifImageFile(file)
    except (EOFError, SyntaxError, RuntimeError, OSError) as error:
        raise ValueError(error) from None
