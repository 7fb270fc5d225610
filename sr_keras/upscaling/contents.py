"""Enlarges what one file holds: a still, an animation, pages or a video."""

import io
from contextlib import closing
from typing import BinaryIO

import numpy as np

from sr_keras.errors import InputError
from sr_keras.images import mapped, reading, sequences, writing
from sr_keras.images.formats import VIDEO_FORMATS
from sr_keras.images.opening import Input
from sr_keras.images.picture import Picture
from sr_keras.images.reading import Header
from sr_keras.tiling import memory
from sr_keras.tiling.plan import Progress
from sr_keras.upscaling.arrays import enlarge_samples
from sr_keras.upscaling.progress import part
from sr_keras.upscaling.upscaler import Upscaler

MAX_FRAMES = 10_000
MAX_VIDEO_FRAMES = 1_000_000  # Nine hours at 30 a second.
# An image waits in memory beside the model's work only if it takes at most this share of the budget.
# A decoder or an encoder may need about three times as much again.
_WAITING_SHARE = 1 / 32


def waiting_bytes(upscaler: Upscaler) -> int:
    return int(memory.budget(upscaler.max_memory) * _WAITING_SHARE)


def checked_header(source: Input, format: str, upscaler: Upscaler) -> Header:
    """Raises `InputError` for all that can be found wrong without decoding. `format` is the output's."""
    header = reading.read_header(source, upscaler.max_pixels)
    if header.is_video != (format in VIDEO_FORMATS):
        what, cure = ("a video", ".mp4, .mov, .mkv or .webm") if header.is_video else ("an image", "an image format")
        raise InputError(f"it is {what}, which {format} cannot hold; write {cure}")
    if header.is_video:
        from sr_keras.upscaling import video

        video.check(source, format, upscaler, upscaler.max_frames or MAX_VIDEO_FRAMES)
        return header
    reading.check_frames(header.frames, upscaler.max_frames or MAX_FRAMES)
    upscaler.output_size(header.height, header.width, header.frames)
    if header.frames > 1:
        sequences.check_writable(format, header.kind, header.frames)
    return header


def enlarge_bytes(source: Input, upscaler: Upscaler, progress: Progress, format: str | None = None) -> bytes:
    """The content of the output file. Its format is by default the upscaler's, or else the input's."""
    format = format or upscaler.encoding.format or reading.read_header(source).default_format
    file = io.BytesIO()
    writing.report("The result", enlarge_into(file, format, source, upscaler, progress))
    return file.getvalue()


def enlarge_into(
    file: BinaryIO, format: str, source: Input, upscaler: Upscaler, progress: Progress, record: bytes = b""
) -> list[str]:
    """Fills an empty file, with the encoded stamp `record`. Returns the names of what was left out."""
    header = checked_header(source, format, upscaler)
    if header.is_video:
        from sr_keras.upscaling import video

        return video.enlarge_into(file, format, source, upscaler, progress, record)
    with closing(reading.read_frames(source, header, upscaler.max_pixels)) as frames:
        advance = part(progress, 1 / header.frames)
        pictures = (enlarge_picture(frame, format, upscaler, advance) for frame in frames)
        if header.frames == 1:
            return writing.encode(file, format, next(pictures), upscaler.encoding, record)
        return sequences.encode(
            file, format, pictures, header.frames, upscaler.encoding, record, waiting_bytes(upscaler)
        )


def enlarge_picture(picture: Picture, format: str, upscaler: Upscaler, progress: Progress) -> Picture:
    """Each extra channel is enlarged as a grey image, and waits on disk if there is no room for them all."""
    size = upscaler.output_size(*picture.pixels.shape[:2])
    colours = picture.pixels[..., :-1] if picture.has_alpha and upscaler.background else picture.pixels
    writing.check_writable(format, colours, size, upscaler.encoding)
    channels = picture.extra_channels if format == "TIFF" else ()
    advance = part(progress, 1 / (len(channels) + 1))

    def enlarge(pixels: np.ndarray) -> np.ndarray:
        return enlarge_samples(pixels, lambda values: upscaler.enlarge(values, advance), upscaler.max_value)

    extra_channels = map(enlarge, channels)
    if channels and len(channels) * size[0] * size[1] * picture.pixels.itemsize > waiting_bytes(upscaler):
        extra_channels = map(mapped.on_disk, extra_channels)
    finished = list(extra_channels)
    return picture.enlarged_to(enlarge(picture.pixels), finished)
