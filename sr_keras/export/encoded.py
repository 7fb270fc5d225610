"""PNG and JPEG bytes to upright pixels, and those back to a PNG of the same colours, inside a TensorFlow graph."""

from typing import NamedTuple

import tensorflow as tf

from sr_keras.export.binary import Bytes, png_chunk, require, zlib_stream

_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
_PNG_HEADER_END = 33
_COLOUR_CHUNKS = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP")
_APP1, _APP2, _START_OF_SCAN, _FILL = 0xFFE1, 0xFFE2, 0xFFDA, 0xFFFF
_ICC_SEGMENT, _ORIENTATION = b"ICC_PROFILE\0", 0x0112
_MOST_PARTS = 4096  # Chunks or segments that are read before the pixels. No real file has nearly as many.


class Decoded(NamedTuple):
    pixels: tf.Tensor  # uint8 `(h, w, 3)`.
    colour_chunks: tf.Tensor  # The PNG chunks that say what colours those values stand for.
    has_grey_profile: tf.Tensor  # Only a grey PNG may hold one.


def decode(content: tf.Tensor, max_pixels: int) -> Decoded:
    """Junk, transparency, animation, CMYK and too many pixels raise `InvalidArgumentError`."""
    file = Bytes(content)
    is_png = file.holds(0, _PNG)
    file = Bytes(require(is_png | file.holds(0, _JPEG), "The image is not a PNG or JPEG file.", content))
    decoded = tf.cond(is_png, lambda: _decode_png(file, max_pixels), lambda: _decode_jpeg(file, max_pixels))
    return decoded._replace(pixels=tf.ensure_shape(decoded.pixels, (None, None, 3)))


def encode(pixels: tf.Tensor, like: Decoded) -> tf.Tensor:
    def grey() -> tf.Tensor:
        return tf.cast(tf.reduce_mean(tf.cast(pixels, tf.float32), axis=-1, keepdims=True) + 0.5, tf.uint8)

    png = tf.io.encode_png(tf.cond(like.has_grey_profile, grey, lambda: pixels), compression=3)
    png = tf.reshape(png, [])
    return tf.strings.substr(png, 0, _PNG_HEADER_END) + like.colour_chunks + tf.strings.substr(png, _PNG_HEADER_END, -1)


def within_limit(value: tf.Tensor, sizes: tf.Tensor, max_pixels: int, subject: str = "The image") -> tf.Tensor:
    pixels = tf.reduce_prod(tf.cast(sizes, tf.float64))
    return require(pixels <= max_pixels, f"{subject} has more than {max_pixels} pixels.", value)


def _decode_png(file: Bytes, max_pixels: int) -> Decoded:
    def before_pixels(at: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
        return (at < file.size) & ~file.holds(at + 4, b"IDAT")

    def read_chunk(at: tf.Tensor, kinds: tf.Tensor, colour_chunks: tf.Tensor) -> list[tf.Tensor]:
        size = 12 + file.number(at, 4)
        colour_chunks += tf.where(file.holds(at + 4, *_COLOUR_CHUNKS), file.part(at, size), "")
        return [at + size, kinds | (file.part(at + 4, 4) == [b"acTL", b"tRNS", b"iCCP"]), colour_chunks]

    start = [tf.constant(len(_PNG), tf.int64), tf.zeros(3, tf.bool), tf.constant("")]
    end, kinds, colour_chunks = tf.while_loop(before_pixels, read_chunk, start, maximum_iterations=_MOST_PARTS)
    is_animated, has_transparent_colour, has_profile = tf.unstack(kinds)
    colour_type = file.number(25, 1)
    has_alpha, is_grey = colour_type >= 4, colour_type % 4 == 0

    content = within_limit(file.content, file.number([16, 20], 4), max_pixels)
    content = require(~before_pixels(end), "The PNG has too many chunks before its pixels.", content)
    rgba = tf.io.decode_png(require(~is_animated, "The PNG is animated.", content), channels=4)
    # For a file without any, TensorFlow makes up an alpha that is below 255 at fewer than 8 bits.
    is_opaque = ~(has_alpha | has_transparent_colour) | tf.reduce_all(rgba[..., 3] == 255)
    return Decoded(
        require(is_opaque, "The image has transparency.", rgba[..., :3]), colour_chunks, is_grey & has_profile
    )


def _decode_jpeg(file: Bytes, max_pixels: int) -> Decoded:
    shape = tf.io.extract_jpeg_shape(file.content)
    content = within_limit(file.content, shape[:2], max_pixels)
    content = require(shape[2] != 4, "The JPEG is CMYK. Convert it to RGB first.", content)
    exif, profile = _exif_and_profile(file)
    pixels = _upright(tf.io.decode_jpeg(content, channels=3, dct_method="INTEGER_ACCURATE"), _orientation(file, exif))

    is_grey = shape[2] == 1
    fits = Bytes(profile).part(16, 4) == tf.where(is_grey, b"GRAY", b"RGB ")
    chunk = tf.cond(
        fits, lambda: png_chunk(b"iCCP", b"ICC profile\0\0" + zlib_stream(profile)), lambda: tf.constant("")
    )
    return Decoded(pixels, chunk, is_grey & fits)


def _exif_and_profile(file: Bytes) -> tuple[tf.Tensor, tf.Tensor]:
    """Where a JPEG's EXIF segment starts, or 0, and its ICC profile, which may lie in several segments."""

    def before_pixels(at: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
        marker = file.number(at, 2)
        return (at < file.size) & (marker > 0xFF00) & (marker != _START_OF_SCAN)

    def read_segment(at: tf.Tensor, exif: tf.Tensor, pieces: tf.Tensor) -> list[tf.Tensor]:
        marker, size = file.number(at, 2), 2 + file.number(at + 2, 2)
        is_first_exif = (marker == _APP1) & file.holds(at + 4, b"Exif") & (exif == 0)
        is_profile = (marker == _APP2) & file.holds(at + 4, _ICC_SEGMENT)
        # A piece follows its number and the number of pieces.
        place = tf.where(is_profile, file.number(at + 16, 1), 256)
        pieces = tf.tensor_scatter_nd_update(pieces, [[place]], [file.part(at + 18, size - 18)])
        return [at + tf.where(marker == _FILL, tf.ones_like(size), size), tf.where(is_first_exif, at, exif), pieces]

    start = [tf.constant(2, tf.int64), tf.constant(0, tf.int64), tf.fill([257], "")]
    _, exif, pieces = tf.while_loop(before_pixels, read_segment, start, maximum_iterations=_MOST_PARTS)
    return exif, tf.strings.reduce_join(pieces[:256])


def _orientation(file: Bytes, exif: tf.Tensor) -> tf.Tensor:
    """From 1 to 8."""
    tiff = exif + 10
    little = file.holds(tiff, b"I")
    directory = tiff + file.number(tiff + 4, 4, little)
    entries = directory + 2 + 12 * tf.range(file.number(directory, 2, little))
    values = file.number(entries + 8, 2, little)
    found = (exif > 0) & (file.number(entries, 2, little) == _ORIENTATION) & (values <= 8)
    return tf.maximum(tf.reduce_max(tf.where(found, values, 1)), 1)


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    turned = tf.cond(orientation > 4, lambda: tf.transpose(image, (1, 0, 2)), lambda: image)
    # Orientations 1 to 4, like 5 to 8 once transposed: as it is, mirrored, both, upside down.
    flips = tf.gather([[False, False], [False, True], [True, True], [True, False]], (orientation - 1) % 4)
    return tf.reverse(turned, tf.where(flips)[:, 0])
