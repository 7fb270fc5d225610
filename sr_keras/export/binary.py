"""Reading and writing bytes inside a TensorFlow graph."""

import zlib

import numpy as np
import tensorflow as tf

_ONES = 0xFFFFFFFF
_CRC_BLOCK = 64  # Bytes that a step of the checksum's loop takes.
_STORED_BLOCK = 65535  # The most that an uncompressed deflate block holds.
_ADLER_MODULUS = 65521


def require(condition: tf.Tensor, message: str, value: tf.Tensor) -> tf.Tensor:
    """`value`, after a check that fails the request with `message`."""
    with tf.control_dependencies([tf.debugging.Assert(condition, [message])]):
        return tf.identity(value)


class Bytes:
    """A file's content."""

    def __init__(self, content: tf.Tensor) -> None:
        self.content = content
        self.values = tf.io.decode_raw(content, tf.uint8)
        self.size = tf.size(self.values, tf.int64)

    def number(self, offsets: tf.Tensor, size: int, little_endian: tf.Tensor = False) -> tf.Tensor:
        """The unsigned integers of `size` bytes at `offsets`. Reading past the end repeats the last byte."""
        places = tf.cast(offsets, tf.int64)[..., None] + tf.range(size, dtype=tf.int64)
        digits = tf.cast(tf.gather(self.values, tf.minimum(places, self.size - 1)), tf.int64)
        powers = 256 ** np.arange(size, dtype=np.int64)  # Reversing a tensor by slicing breaks Grappler's layout pass.
        return tf.reduce_sum(digits * tf.where(little_endian, powers, powers[::-1]), axis=-1)

    def part(self, offset: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
        """As much of it as the content holds."""
        offset, size = tf.cast(offset, tf.int64), tf.cast(size, tf.int64)
        return tf.strings.substr(self.content, tf.minimum(offset, self.size), tf.maximum(size, 0))

    def holds(self, offset: tf.Tensor, *choices: bytes) -> tf.Tensor:
        """Whether one of `choices`, which are of one length, lies at `offset`."""
        return tf.reduce_any(self.part(offset, len(choices[0])) == tf.constant(choices))


def png_chunk(kind: bytes, data: tf.Tensor) -> tf.Tensor:
    body = kind + data
    return _packed(tf.strings.length(data), 4) + body + _packed(_crc32(body), 4)


def zlib_stream(content: tf.Tensor) -> tf.Tensor:
    """`content`, which is not empty, in zlib's format without compression."""
    data = Bytes(content)

    def add_block(start: tf.Tensor, stream: tf.Tensor) -> list[tf.Tensor]:
        size = tf.minimum(data.size - start, _STORED_BLOCK)
        is_last = _packed(start + size == data.size, 1)
        sizes = _packed(size, 2, little_endian=True) + _packed(_STORED_BLOCK - size, 2, little_endian=True)
        return [start + size, stream + is_last + sizes + data.part(start, size)]

    start = [tf.constant(0, tf.int64), tf.constant(b"\x78\x01")]
    _, stream = tf.while_loop(lambda start, _: start < data.size, add_block, start)
    sums = (1 + tf.cumsum(tf.cast(data.values, tf.int64))) % _ADLER_MODULUS
    return stream + _packed(tf.reduce_sum(sums) % _ADLER_MODULUS, 2) + _packed(sums[-1], 2)


def _packed(number: tf.Tensor, size: int, *, little_endian: bool = False) -> tf.Tensor:
    shifts = [8 * index for index in range(size)][:: 1 if little_endian else -1]
    digits = tf.bitwise.right_shift(tf.cast(number, tf.int64), shifts) % 256
    return tf.strings.reduce_join(tf.gather([bytes([value]) for value in range(256)], digits))


def _crc32(content: tf.Tensor) -> tf.Tensor:
    """Of four bytes or more.

    Without its two inversions, a CRC is linear over bits: a matrix takes it from one block to the next, and zeros
    in front change nothing. The first inversion is the same as inverting the first four bytes.
    """
    values = tf.cast(tf.io.decode_raw(content, tf.uint8), tf.int32)
    values = tf.concat([tf.zeros([-tf.size(values) % _CRC_BLOCK], tf.int32), 255 - values[:4], values[4:]], axis=0)
    bits = tf.bitwise.right_shift(values[:, None], tf.range(8)) % 2
    blocks = tf.cast(tf.reshape(bits, (-1, 8 * _CRC_BLOCK)), tf.float32)
    matrix = tf.cast(_crc_matrix(), tf.float32)
    # The state acts as the first 32 bits of the next block do.
    state = tf.foldl(lambda state, own: (tf.linalg.matvec(matrix[:32], state, True) + own) % 2, blocks @ matrix % 2)
    return _ONES - tf.reduce_sum(tf.cast(state, tf.int64) * 2 ** np.arange(32, dtype=np.int64))


def _crc_matrix() -> np.ndarray:
    """`(bits of a block, 32)`: the state that each bit leaves on its own."""
    blocks = ((1 << bit).to_bytes(_CRC_BLOCK, "little") for bit in range(8 * _CRC_BLOCK))
    states = np.array([zlib.crc32(block, _ONES) ^ _ONES for block in blocks], np.int64)
    return (states[:, None] >> np.arange(32) & 1).astype(np.uint8)
