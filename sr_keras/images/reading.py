"""Decodes an image file into upright grey or RGB pixels, or says why it cannot."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyvips

from sr_keras.errors import InputError
from sr_keras.images import apng, decoding, gif, jpeg, jpeg_damage, png, tiff, vips, webp
from sr_keras.images.formats import FORMATS
from sr_keras.images.opening import VIDEO_SIGNATURES, Input, opened
from sr_keras.images.picture import Metadata, Picture

MAX_PIXELS = 500_000_000  # Pixel-shift cameras reach 400 million.
_SAMPLE_BYTES = {"uchar": 1, "ushort": 2}


class Header(NamedTuple):
    """What is known without decoding. The size is the first frame's, upright. A video's is not known here."""

    kind: str
    width: int = 0
    height: int = 0
    pixel_bytes: int = 4  # At most.
    frames: int = 1
    needs_png: bool = False  # A HEIC's transparency or depth, which JPEG would lose.

    @property
    def is_video(self) -> bool:
        return self.kind in VIDEO_SIGNATURES

    @property
    def is_still(self) -> bool:
        return self.frames == 1 and not self.is_video

    @property
    def default_format(self) -> str:
        """The output's format: its own, or the nearest that is written. BMP has no room for metadata."""
        if self.kind == "HEIC":
            return "PNG" if self.needs_png else "JPEG"
        if self.kind == "BMP":
            return "PNG"
        return self.kind if self.kind in FORMATS else "MKV"

    @property
    def nbytes(self) -> int:
        return self.width * self.height * self.pixel_bytes


def read(path: Path) -> Picture:
    """A still image of 8 or 16 bits, whatever the file's name says. Raises `InputError` with the cause."""
    header = read_header(path)
    if not header.is_still:
        what = "is a video" if header.is_video else f"has {header.frames} frames or pages"
        raise InputError(f"{path}: it {what}; save its frames as separate images")
    picture = read_first(path, header)
    if picture.pixels.dtype.kind == "f":
        raise InputError(f"{path}: it has floating-point samples; save it with 8 or 16 bits per channel")
    return picture


def read_header(source: Input, max_pixels: int = MAX_PIXELS) -> Header:
    with opened(source) as (file, kind), vips.in_use():
        header = _header(file, kind, max_pixels)
        check_size(header.width, header.height, max_pixels)
        return header


def read_first(source: Input, header: Header) -> Picture:
    with closing(read_frames(source, header)) as frames:
        return next(frames)


def read_frames(source: Input, header: Header, max_pixels: int = MAX_PIXELS) -> Generator[Picture, None, None]:
    """Each frame or page of the image file whose header is `header`. A TIFF's pixels may be floats."""
    with opened(source) as (file, kind), vips.in_use():
        if kind == "TIFF":
            for page in tiff.read_pages(file):
                image = decoding.load(file, kind, page=page.directory)
                check_size(image.width, image.height, max_pixels)
                yield decoding.decode(image, page.metadata)
        elif header.frames > 1:
            yield from _read_animation(file, kind)
        else:
            yield _read_still(file, kind)


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise InputError(f"{width}x{height} is over the limit of {max_pixels:,} pixels")


def check_frames(count: int, max_frames: int) -> None:
    if count > max_frames:
        raise InputError(f"its {count:,} frames or pages are over the limit of {max_frames:,}; raise --max-frames")


def _header(file: BinaryIO, kind: str, max_pixels: int) -> Header:
    if kind in VIDEO_SIGNATURES:
        return Header(kind)
    if kind == "BMP":
        from sr_keras.images import bmp

        return Header(kind, *bmp.open_header(file).size)
    if kind == "HEIC":
        from sr_keras.images import heic

        with heic.opened(file) as heif:
            width, height = heif.size
            return Header(kind, width, height, pixel_bytes=8, needs_png=heic.needs_png(heif))
    if kind == "JPEG":
        content = jpeg_damage.without_quirks(file.read())
        check_size(*jpeg_damage.frame_size(content), max_pixels)
        image, frames = pyvips.Image.jpegload_source(pyvips.Source.new_from_memory(content)), 1
    else:
        frames = _frame_count(file, kind)
        image = decoding.load(file, kind)
    size = (image.height, image.width) if decoding.orientation_of(image) > 4 else (image.width, image.height)
    return Header(kind, *size, image.bands * _SAMPLE_BYTES.get(image.format, 4), frames)


def _frame_count(file: BinaryIO, kind: str) -> int:
    if kind == "PNG":
        return png.frame_count(file)
    if kind == "TIFF":
        return len(tiff.read_pages(file))
    if kind == "GIF":
        gif.check_whole(file)
    if kind != "AVIF":
        return decoding.load(file, kind).get_n_pages()
    if b"avis" not in file.read(64):  # The brand of a sequence.
        return 1
    from sr_keras.images import animation

    with animation.opened_avif(file) as image:
        return image.n_frames


def _read_still(file: BinaryIO, kind: str) -> Picture:
    if kind == "BMP":
        from sr_keras.images import bmp

        return bmp.decode(bmp.open_header(file), file)
    if kind == "HEIC":
        from sr_keras.images import heic

        with heic.opened(file) as heif:
            return heic.decode(heif)
    if kind == "JPEG":
        return _read_jpeg(file)
    metadata = _metadata(file, kind)
    return decoding.decode(decoding.load(file, kind), metadata)


def _read_animation(file: BinaryIO, kind: str) -> Iterator[Picture]:
    from sr_keras.images import animation

    if kind == "PNG":
        return apng.read(file)
    if kind == "AVIF":
        return animation.read_avif(file)
    return animation.read_with_vips(file, kind, _metadata(file, kind))


def _read_jpeg(file: BinaryIO) -> Picture:
    content = jpeg_damage.without_quirks(file.read())
    checked = jpeg_damage.check(content)
    source = pyvips.Source.new_from_memory(content)
    image = pyvips.Image.jpegload_source(source, fail_on="error" if checked else "warning", access="sequential")
    return decoding.decode(image, replace(jpeg.read_metadata(content), lossy=True))


def _metadata(file: BinaryIO, kind: str) -> Metadata:
    if kind == "PNG":
        return png.read_metadata(file)
    lossy = kind == "AVIF" or (kind == "WebP" and webp.is_lossy(file))
    return Metadata(xmp=vips.field(decoding.load(file, kind), "xmp-data"), lossy=lossy)
