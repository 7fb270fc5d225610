"""DIV2K through tensorflow-datasets."""

import contextlib
import io
from collections.abc import Sequence

import numpy as np

from sr_keras.errors import InputError, UsageError


def records(split: str) -> Sequence[dict[str, np.ndarray]]:
    """The "train" or "validation" images. Only `hr` is used: shrinking it gives the set's own bicubic files."""
    try:
        import tensorflow_datasets as tfds
    except ImportError:
        raise UsageError('`div2k` needs tensorflow-datasets: pip install ".[div2k]"') from None

    # Every configuration has the same HR images, and this one has the smallest other download of x2 to x4.
    builder = tfds.builder("div2k/bicubic_x4", file_format="array_record")
    manual = f"{builder.data_dir_root}/downloads/manual"
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # The builder prints a debugging line.
            builder.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=manual))
    except (OSError, tfds.download.DownloadError) as error:
        raise InputError(
            f"Could not download DIV2K ({type(error).__name__}). Put DIV2K_{{train,valid}}_{{HR,LR_bicubic_X4}}.zip "
            f"into {manual}, or name a folder of its images instead."
        ) from None
    return builder.as_data_source(split=split)
