"""Encodes an animation or a TIFF's pages. Each is encoded as a still while the next is made, and they are joined."""

import io
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

from sr_keras.errors import InputError
from sr_keras.images import apng, gif, stamp, tiff, webp, writing
from sr_keras.images.formats import FORMATS, Encoding
from sr_keras.images.picture import EncodedFrame, Picture


def check_writable(name: str, source_kind: str, count: int) -> None:
    """Pages have no timing and may differ in size, so they stay pages."""
    if source_kind == "TIFF" and name != "TIFF":
        raise InputError(f"{name} cannot hold its {count} pages; write a .tif")
    if not FORMATS[name].frames:
        raise InputError(f"{name} cannot hold its {count} frames; pass --format webp, gif or png")


def encode(
    file: BinaryIO,
    name: str,
    pictures: Iterator[Picture],
    count: int,
    encoding: Encoding,
    record: bytes,
    waiting_bytes: int,
) -> list[str]:
    """Fills an empty file with `count` pictures and an encoded stamp. Returns the names of what was left out.

    A picture that is larger than `waiting_bytes` is finished before the next is asked for.
    """
    from sr_keras.images.palettes import Quantizer

    left_out: list[str] = []
    quantize, end = Quantizer(), 0.0

    def encode_still(picture: Picture) -> EncodedFrame:
        nonlocal end
        still = io.BytesIO()
        if name == "GIF":
            quantize(writing.as_8_bits(picture.pixels)).save(still, "GIF", optimize=False, interlace=False)
            left_out.extend(writing.losses(writing.as_asked(picture, encoding), name))
        else:
            left_out.extend(writing.encode(still, name, picture, encoding, record if name == "PNG" else b""))
        start, end = end, end + (picture.metadata.duration or 0) / 1000
        height, width = picture.pixels.shape[:2]
        return EncodedFrame(still, width, height, picture.has_alpha, start, end, picture.metadata.plays)

    stills = _overlapped(encode_still, pictures, waiting_bytes)
    if name == "PNG":
        apng.animate(file, stills, count)
        return left_out
    if name == "TIFF":
        first = next(stills)
        # Later pages may be larger or deeper than the first, so this leaves a wide margin below 4 GB.
        is_big = first.width * first.height * count > 2**27
        tiff.join(file, (still.file for still in itertools.chain([first], stills)), big=is_big)
        left_out += ["the frames' timing"] if end else []
    else:
        (gif if name == "GIF" else webp).animate(file, stills)
    stamp.append(file, name, record)
    return left_out


def _overlapped(
    encode: Callable[[Picture], EncodedFrame], pictures: Iterator[Picture], waiting_bytes: int
) -> Iterator[EncodedFrame]:
    with ThreadPoolExecutor(1) as thread:
        last: Future[EncodedFrame] | None = None
        for picture in pictures:
            if last:
                yield last.result()
            last = thread.submit(encode, picture)
            if picture.nbytes > waiting_bytes:
                last.result()
            del picture
        if last:
            yield last.result()
