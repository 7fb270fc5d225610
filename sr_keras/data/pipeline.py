"""(low, high) batches for `model.fit`: tf.data on TensorFlow, and a small threaded feeder on JAX."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
from keras import ops

from sr_keras.data.crops import Batch, Sampler
from sr_keras.data.pairs import Pair
from sr_keras.data.pool import load_pool
from sr_keras.data.sets import SetName
from sr_keras.data.sizes import check_sizes, check_whole, high_res_side
from sr_keras.hardware import usable_cores
from sr_keras.layers.base import Tensor
from sr_keras.layers.bicubic import enlarge

_MAX_THREADS = 6
_MAX_STEP = 10**12


def patches(
    data: SetName | Sequence[SetName],
    scale: int = 4,
    *,
    patch_size: int = 48,
    batch_size: int = 16,
    degradation: str = "bicubic",
    seed: int = 0,
    start: int = 0,
    steps: int | None = None,
    split: str = "train",
) -> Any:
    """float32 `(low_res, high_res)` RGB batches in 0-255, for `model.fit`.

    On TensorFlow this is a `tf.data.Dataset`. On JAX it is a generator, or with `steps` a `PyDataset`.

    Args:
        data: A folder of images or of pairs, "div2k", or a list of those to mix; see datasets/README.md.
            Unusable files are named in the "sr_keras" log and skipped.
        scale: A whole number from 1 to 8.
        patch_size: The side of a low-resolution patch.
        batch_size: Patches per step.
        degradation: "bicubic" as MATLAB does it, "photo" for a mix of blur, kernels, noise and JPEG, or "rough",
            which adds soft, noisy and twice-compressed input to that mix.
        seed, start: Batch n depends on nothing but the data, `seed` and `start + n`.
        steps: The number of batches, which are the same on every pass, as `validation_data` needs.
            By default they never end.
        split: "train", "validation" or "test", for a set that is divided so.
    """
    check_sizes([scale], patch_size, batch_size)
    check_whole("seed", seed, 0, 2**64 - 1)
    check_whole("start", start, 0, _MAX_STEP)
    if steps is not None:
        check_whole("steps", steps, 1, _MAX_STEP)
    pool = load_pool(data, [scale], patch_size, degradation, split)
    source = PatchSource(pool.pairs, [scale], patch_size, batch_size, degradation=degradation, seed=seed)
    return source.stream(start, steps=steps)


class PatchSource:
    """Batches from a pool's `pairs`. With several scales, each batch holds all of them, its inputs enlarged already."""

    def __init__(
        self, pairs: Sequence[Pair], scales: Sequence[int], patch_size: int, batch_size: int, **sampling: Any
    ) -> None:
        check_sizes(scales, patch_size, batch_size)
        side = high_res_side(scales, patch_size)
        counts = [len(range(i, batch_size, len(scales))) for i in range(len(scales))]
        self._samplers = [Sampler(pairs, s, side // s, n, **sampling) for s, n in zip(scales, counts, strict=True)]
        self._batch_size = batch_size

    def stream(self, start: int = 0, worker: int = 0, workers: int = 1, *, steps: int | None = None) -> Any:
        """The batches from step `start` on, or one of several `workers`' slices of each."""

        def draw(step: int) -> list[Batch]:
            return self._draw(int(step), worker, workers)

        if keras.backend.backend() != "jax":
            return self._tf_dataset(draw, start, steps)
        import jax

        join = jax.jit(self._join) if len(self._samplers) > 1 else self._join

        def make(step: int) -> tuple[Tensor, Tensor]:
            with jax.default_matmul_precision("highest"):  # A GPU's default would round the enlarged inputs.
                return join(jax.device_put(draw(step)))

        if steps is not None:
            return _FiniteBatches(make, range(start, start + steps))
        ahead = 2 if jax.default_backend() == "cpu" else 100  # Two executions of `fit` on an accelerator.
        return _endless_batches(make, start, ahead)

    def _draw(self, step: int, worker: int, workers: int) -> list[Batch]:
        """The worker's patches of each scale."""
        first, last = (self._batch_size * i // workers for i in (worker, worker + 1))
        batches = []
        for sampler in self._samplers:
            batches.append(sampler.batch(step, slice(max(first, 0), max(last, 0))))
            first, last = first - sampler.batch_size, last - sampler.batch_size
        return batches

    def _join(self, batches: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
        if len(batches) == 1:
            return batches[0]
        lows, highs = [], []
        for (low_res, high_res), sampler in zip(batches, self._samplers, strict=True):
            if low_res.shape[0]:
                lows.append(enlarge(low_res, sampler.scale))
                highs.append(high_res)
        return ops.concatenate(lows), ops.concatenate(highs)

    def _tf_dataset(self, draw: Callable[[int], list[Batch]], start: int, steps: int | None) -> Any:
        import tensorflow as tf

        shapes = [array.shape for batch in draw(start) for array in batch]

        def draw_flat(step: int) -> list[np.ndarray]:
            return [array for batch in draw(step) for array in batch]

        @tf.autograph.experimental.do_not_convert
        def make(step: tf.Tensor) -> tuple[Tensor, Tensor]:
            arrays = tf.numpy_function(draw_flat, [step], [tf.float32] * len(shapes), stateful=False)
            arrays = [tf.ensure_shape(array, shape) for array, shape in zip(arrays, shapes, strict=True)]
            return self._join(list(zip(arrays[::2], arrays[1::2], strict=True)))

        numbers = tf.data.Dataset.counter(start) if steps is None else tf.data.Dataset.range(start, start + steps)
        # The autotuner sleeps for twice as long each time, and closing an iterator often has to wait for it
        # to wake up. That can double the time of a short `fit`, and there is nothing here to tune.
        options = tf.data.Options()
        options.autotune.enabled = False
        return numbers.map(make, _threads(), deterministic=True).prefetch(2).with_options(options)


class _FiniteBatches(keras.utils.PyDataset):
    def __init__(self, make: Callable[[int], tuple[Tensor, Tensor]], steps: range) -> None:
        super().__init__()
        self._make, self._steps = make, steps

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return self._make(self._steps[index])


def _endless_batches(
    make: Callable[[int], tuple[Tensor, Tensor]], start: int, ahead: int
) -> Iterator[tuple[Tensor, Tensor]]:
    yield make(start)
    queue: deque[Future] = deque()
    with ThreadPoolExecutor(_threads()) as threads:
        for step in itertools.count(start + 1):
            queue.append(threads.submit(make, step))
            if len(queue) > ahead:
                yield queue.popleft().result()


def _threads() -> int:
    """Half of the cores. The others are for `fit`, and threads that wait for Python's lock waste time."""
    return min(max(usable_cores() // 2, 1), _MAX_THREADS)
