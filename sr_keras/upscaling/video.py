"""Enlarges a video a frame at a time. The next frame is decoded, and the last encoded, while the model works."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

import numpy as np

from sr_keras.errors import InputError
from sr_keras.images import stamp
from sr_keras.images.formats import FORMATS
from sr_keras.images.opening import Input
from sr_keras.images.reading import check_frames
from sr_keras.tiling.plan import Progress
from sr_keras.upscaling.progress import part
from sr_keras.upscaling.upscaler import Upscaler

try:
    from sr_keras.images.video_reading import Clip, open_clip
    from sr_keras.images.video_writing import open_writer
except ImportError as error:
    raise InputError(
        f'video needs the "video" extra ({error}). In sr-keras\'s folder, run: pip install ".[video]"'
    ) from None


def check(source: Input, format: str, upscaler: Upscaler, max_frames: int) -> None:
    """Raises `InputError` for a clip that is cut short or past a limit."""
    with open_clip(source, upscaler.max_pixels) as clip:
        check_frames(clip.frame_count, max_frames)
        side = max(_as_shown(upscaler, clip).output_size(clip.height, clip.width))
    if side > FORMATS[format].longest_side:
        raise InputError(f"{format} cannot hold a side of {side} pixels")


def _as_shown(upscaler: Upscaler, clip: Clip) -> Upscaler:
    return upscaler.sideways() if clip.is_sideways else upscaler


def enlarge_into(
    file: BinaryIO, format: str, source: Input, upscaler: Upscaler, progress: Progress, record: bytes
) -> list[str]:
    """Fills an empty file, with the encoded stamp `record`. Returns the names of what was left out."""
    with open_clip(source, upscaler.max_pixels) as clip:
        upscaler = _as_shown(upscaler, clip)
        size = upscaler.output_size(clip.height, clip.width)
        advance = part(progress, 1 / clip.frame_count)
        with open_writer(file, format, clip, size, upscaler.encoding) as writer, ThreadPoolExecutor(2) as threads:
            frames = clip.frames()
            decoding = threads.submit(next, frames, None)
            encoding: Future[None] | None = None
            last_small = large = np.empty(0)
            while frame := decoding.result():
                decoding = threads.submit(next, frames, None)
                if np.array_equal(frame.pixels, last_small):  # As in screen recordings and cartoons.
                    advance(1)
                else:
                    large, last_small = upscaler.enlarge(frame.pixels, advance), frame.pixels
                if encoding:
                    encoding.result()
                encoding = threads.submit(writer.write, frame._replace(pixels=large))
            if encoding:
                encoding.result()
    stamp.append(file, format, record)
    return writer.left_out
