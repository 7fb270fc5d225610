"""How much a still scene flickers once it is enlarged: `python -m benchmarks.flicker`. Needs the `video` extra."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

import sr_keras
from benchmarks import pictures
from benchmarks.media import write_clip

COUNT, HEIGHT, WIDTH, STILL_WIDTH, SCALE = 20, 96, 192, 64, 2


def scene(noise: float, has_visitor: bool) -> Iterator[np.ndarray]:
    """A visitor tests the network's pooling over the whole frame, which lets one part of it change another."""
    rng, still = np.random.default_rng(0), pictures.picture(HEIGHT, WIDTH, 30)
    for index in range(COUNT):
        frame = still + rng.normal(0, noise, (HEIGHT, WIDTH, 1))
        if has_visitor:
            frame[:, WIDTH - 3 * index :] = pictures.picture(HEIGHT, 3 * index, 150)
        yield frame.round().clip(0, 255).astype(np.uint8)


def flicker(path: Path) -> float:
    """The RMS change from frame to frame in the part where nothing moves, in levels."""
    with av.open(path) as container:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)], float)
    return np.sqrt(np.mean(np.diff(frames[:, :, : STILL_WIDTH * frames.shape[2] // WIDTH], axis=0) ** 2))


if __name__ == "__main__":
    print("| Scene | Input | Bicubic | `mamnet-photo` |\n|---|---|---|---|")
    scenes = {"Still": (0, False), "Still, with noise of 3 levels": (3, False), "Still, as something enters": (0, True)}
    for name, settings in scenes.items():
        with tempfile.TemporaryDirectory() as folder:
            clip = write_clip(Path(folder) / "clip.mp4", scene(*settings), crf=14)
            results = [sr_keras.upscale(clip, model, scale=SCALE) for model in ("bicubic", "mamnet-photo")]
            print(f"| {name} | {' | '.join(f'{flicker(path):.2f}' for path in (clip, *results))} |", flush=True)
