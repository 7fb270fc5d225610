"""DIV2K's ground truth, downloaded and checked by tensorflow-datasets."""

from pathlib import Path

from sr_keras.errors import InputError, UsageError

_SOURCE = "https://data.vision.ee.ethz.ch/cvl/DIV2K/"


def fetch(split: str) -> list[Path]:
    """The training images, or else the validation images. Shrinking them gives the set's own bicubic files.

    The PNG files are read as they are. tensorflow-datasets' own record formats would need either
    array_record, which only Linux has, or TensorFlow, which JAX users may lack.
    """
    try:
        import tensorflow_datasets as tfds
    except ImportError:
        raise UsageError('`div2k` needs tensorflow-datasets: pip install ".[div2k]"') from None

    builder = tfds.builder("div2k")
    downloads = Path(builder.data_dir_root) / "downloads"
    name = "DIV2K_train_HR" if split == "train" else "DIV2K_valid_HR"
    try:
        manager = tfds.download.DownloadManager(
            download_dir=downloads,
            extract_dir=downloads / "extracted",
            manual_dir=downloads / "manual",
            url_infos=builder.url_infos,
            dataset_name=builder.name,
        )
        extracted = manager.download_and_extract(f"{_SOURCE}{name}.zip")
    except (
        OSError,
        tfds.download.DownloadError,
        tfds.core.download.download_manager.NonMatchingChecksumError,
    ) as error:
        raise InputError(
            f"Could not download DIV2K ({type(error).__name__}). Put {name}.zip from {_SOURCE} "
            f"into {downloads / 'manual'}, or name a folder of its images instead."
        ) from None
    return sorted(Path(extracted, name).glob("*.png"))
