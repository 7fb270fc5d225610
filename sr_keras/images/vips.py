"""Shares libvips with the program that imported us, and hands it arrays without copying them."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import pyvips

from sr_keras import forking

_cache_lock = threading.Lock()
_BAND_FORMATS = {1: "uchar", 2: "ushort", 4: "float"}  # By the bytes in a sample.


@contextmanager
def in_use() -> Iterator[None]:
    """Surrounds every use of libvips.

    Its cache of operations would keep our decoders and their buffers alive, and cannot be told to pass them
    over. So the cache is emptied afterwards. Its limits belong to the host program, and stay as they were.
    """
    forking.guard("libvips")
    try:
        yield
    finally:
        with _cache_lock:
            limit = pyvips.cache_get_max()
            pyvips.cache_set_max(0)
            pyvips.cache_set_max(limit)
            # Warnings stay in this buffer, where they would pass for the cause of the next file's error.
            pyvips.vips_lib.vips_error_clear()


def wrap(pixels: np.ndarray) -> pyvips.Image:
    """An image that reads from `pixels`, which are contiguous uint8, uint16 or float32 of shape `(h, w, c)`."""
    height, width, channels = pixels.shape
    data = pixels.reshape(-1).view(np.uint8).data
    return pyvips.Image.new_from_memory(data, width, height, channels, _BAND_FORMATS[pixels.itemsize])


def codec(format: str) -> str:
    """How the names of a format's loader and saver start."""
    return "heif" if format == "AVIF" else format.lower()


def source(file: BinaryIO) -> pyvips.Source:
    file.seek(0)
    if isinstance(file, io.BytesIO):
        return pyvips.Source.new_from_memory(file.getvalue())
    return pyvips.Source.new_from_descriptor(file.fileno())


def save(image: pyvips.Image, file: BinaryIO, format: str, **options: Any) -> None:
    """Encodes into an empty file."""
    try:
        if isinstance(file, io.BytesIO):
            file.write(getattr(image, f"{codec(format)}save_buffer")(**options))
        else:
            getattr(image, f"{codec(format)}save_target")(pyvips.Target.new_to_descriptor(file.fileno()), **options)
    except pyvips.Error as error:
        raise OSError(" ".join(error.detail.split()) or error.message) from None


def field(image: pyvips.Image, name: str) -> bytes:
    """A block of the image's metadata, which is empty if the image has none."""
    return image.get(name) if image.get_typeof(name) else b""
