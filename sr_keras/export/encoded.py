"""PNG and JPEG bytes to upright pixels, inside a TensorFlow graph."""

import tensorflow as tf

_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
_ORIENTATION = 0x0112


def decode(content: tf.Tensor, max_pixels: int) -> tf.Tensor:
    """uint8 `(h, w, 3)`. Junk, transparency, animation and too many pixels raise `InvalidArgumentError`."""
    is_png, is_jpeg = (tf.strings.substr(content, 0, len(magic)) == magic for magic in (_PNG, _JPEG))
    content = _require(is_png | is_jpeg, "The image is not a PNG or JPEG file.", content)
    data = tf.io.decode_raw(content, tf.uint8)

    def checked(size: tf.Tensor) -> tf.Tensor:
        pixels = tf.reduce_prod(tf.cast(size, tf.float64))
        return _require(pixels <= max_pixels, f"The image has more than {max_pixels} pixels.", content)

    def png() -> tf.Tensor:
        still = _require(~_is_animated(data), "The PNG is animated.", checked(_numbers(data, [16, 20], 4)))
        rgba = tf.io.decode_png(still, channels=4)
        return _require(tf.reduce_all(rgba[..., 3] == 255), "The image has transparency.", rgba[..., :3])

    def jpeg() -> tf.Tensor:
        small = checked(tf.io.extract_jpeg_shape(content)[:2])
        return _upright(tf.io.decode_jpeg(small, channels=3, dct_method="INTEGER_ACCURATE"), _orientation(data))

    return tf.ensure_shape(tf.cond(is_png, png, jpeg), (None, None, 3))


def _require(condition: tf.Tensor, message: str, value: tf.Tensor) -> tf.Tensor:
    with tf.control_dependencies([tf.debugging.Assert(condition, [message])]):
        return tf.identity(value)


def _numbers(data: tf.Tensor, offsets: tf.Tensor, size: int, little_endian: tf.Tensor = False) -> tf.Tensor:
    """The unsigned integers of `size` bytes at `offsets`. Reading past the end repeats the last byte."""
    places = tf.cast(offsets, tf.int64)[..., None] + tf.range(size, dtype=tf.int64)
    digits = tf.cast(tf.gather(data, tf.minimum(places, tf.size(data, tf.int64) - 1)), tf.int64)
    powers = tf.constant([256**i for i in range(size)], tf.int64)
    return tf.reduce_sum(digits * tf.where(little_endian, powers, powers[::-1]), axis=-1)


def _is_animated(data: tf.Tensor) -> tf.Tensor:
    pixels, animation = (int.from_bytes(kind) for kind in (b"IDAT", b"acTL"))

    def before_both(chunk: tf.Tensor) -> tf.Tensor:
        kind = _numbers(data, chunk + 4, 4)
        return (chunk < tf.size(data, tf.int64)) & (kind != pixels) & (kind != animation)

    (chunk,) = tf.while_loop(before_both, lambda at: [at + 12 + _numbers(data, at, 4)], [tf.constant(8, tf.int64)])
    return _numbers(data, chunk + 4, 4) == animation


def _orientation(data: tf.Tensor) -> tf.Tensor:
    """The EXIF orientation of a JPEG, from 1 to 8."""

    def is_exif(segment: tf.Tensor) -> tf.Tensor:
        return (_numbers(data, segment, 2) == 0xFFE1) & (_numbers(data, segment + 4, 4) == int.from_bytes(b"Exif"))

    def before_exif(segment: tf.Tensor) -> tf.Tensor:
        marker = _numbers(data, segment, 2)
        return (segment < tf.size(data, tf.int64)) & (marker > 0xFF00) & (marker != 0xFFDA) & ~is_exif(segment)

    (segment,) = tf.while_loop(before_exif, lambda at: [at + 2 + _numbers(data, at + 2, 2)], [tf.constant(2, tf.int64)])
    tiff = segment + 10
    little = _numbers(data, tiff, 1) == ord("I")
    directory = tiff + _numbers(data, tiff + 4, 4, little)
    entries = directory + 2 + 12 * tf.range(_numbers(data, directory, 2, little))
    values = _numbers(data, entries + 8, 2, little)
    found = is_exif(segment) & (_numbers(data, entries, 2, little) == _ORIENTATION) & (values <= 8)
    return tf.maximum(tf.reduce_max(tf.where(found, values, 1)), 1)


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    turned = tf.cond(orientation > 4, lambda: tf.transpose(image, (1, 0, 2)), lambda: image)
    # Orientations 1 to 4, like 5 to 8 once transposed: as it is, mirrored, both, upside down.
    flips = tf.gather([[False, False], [False, True], [True, True], [True, False]], (orientation - 1) % 4)
    return tf.reverse(turned, tf.where(flips)[:, 0])
