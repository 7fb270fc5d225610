"""DIV2K's ground truth: downloaded and checked by tensorflow-datasets, and unpacked into the cache.

The PNG files are read as they are. tensorflow-datasets' own records need array_record, which only Linux has. Its
unpacking needs TensorFlow, and makes paths that can be too long for Windows.
"""

import zipfile
from pathlib import Path

from sr_keras.errors import InputError, RunError, UsageError
from sr_keras.files import atomic, cache_folder

_SOURCE = "https://data.vision.ee.ethz.ch/cvl/DIV2K/"


def fetch(split: str) -> list[Path]:
    """The training images, or else the validation images. Shrinking them gives the set's own bicubic files."""
    folder = cache_folder("sets") / ("DIV2K_train_HR" if split == "train" else "DIV2K_valid_HR")
    if not folder.exists():
        archive = _download(f"{folder.name}.zip")
        try:
            with atomic(folder) as draft, zipfile.ZipFile(archive) as files:
                files.extractall(draft)
        except OSError as error:
            raise RunError(f"Could not unpack {archive} into {folder}: {error.strerror}.") from None
    return sorted(folder.rglob("*.png"))


def _download(name: str) -> Path:
    try:
        import tensorflow_datasets as tfds
        from tensorflow_datasets.core.download.download_manager import NonMatchingChecksumError
    except ImportError:
        raise UsageError('`div2k` needs tensorflow-datasets: pip install ".[div2k]"') from None

    builder = tfds.builder("div2k")
    downloads = Path(builder.data_dir_root) / "downloads"
    try:
        manager = tfds.download.DownloadManager(
            download_dir=downloads,
            manual_dir=downloads / "manual",
            url_infos=builder.url_infos,
            dataset_name=builder.name,
        )
        return Path(manager.download(_SOURCE + name))
    except (OSError, tfds.download.DownloadError, NonMatchingChecksumError) as error:
        raise InputError(
            f"Could not download DIV2K ({type(error).__name__}). Put {name} from {_SOURCE} "
            f"into {downloads / 'manual'}, or name a folder of its images instead."
        ) from None
