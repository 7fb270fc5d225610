"""The papers' test sets by name: downloaded once from a pinned commit, checked by hash, and cached."""

from importlib import resources
from pathlib import Path

from sr_keras.errors import InputError
from sr_keras.files import cache_folder

SOURCE = "https://raw.githubusercontent.com/jbhuang0604/SelfExSR/8f6dd8c1d20cb7e8792a7177b4f6fd677633f598/data/"

# The source crops its images for each scale. These folders hold the crop from which all three scales'
# follow. Its x2 Urban100 is at half size, which is not the set that papers use.
FOLDERS = {
    "set5": "Set5/image_SRF_2",
    "set14": "Set14/image_SRF_2",
    "b100": "BSD100/image_SRF_3",
    "urban100": "Urban100/image_SRF_4",
}


def hashes(name: str) -> dict[str, str]:
    lines = resources.files("sr_keras.data").joinpath("benchmarks.sha256").read_text().splitlines()
    return {Path(path).name: digest for path, digest in map(str.split, lines) if path.startswith(FOLDERS[name])}


def fetch(name: str) -> list[Path]:
    """The set's ground-truth files."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    folder, url, registry = cache_folder("sets") / name, f"{SOURCE}{FOLDERS[name]}/", hashes(name)
    store = pooch.create(folder, url, registry=registry)
    try:
        return [Path(store.fetch(file)) for file in registry]
    except (OSError, ValueError) as error:
        cause = "a download did not match its hash" if "hash" in str(error) else type(error).__name__
        raise InputError(
            f"Could not download {name} ({cause}). Put its {len(registry)} files, {min(registry)} to "
            f"{max(registry)} from {url}, into {folder}, or name a local folder instead."
        ) from None
