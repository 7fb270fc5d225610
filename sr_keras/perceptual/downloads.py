"""What the readers of other people's weights share: the folder for them, and the extra that they need."""

import importlib
import os
from pathlib import Path
from typing import Any

from sr_keras.errors import UsageError
from sr_keras.files import cache_folder

FOLDER_VARIABLE = "SR_KERAS_PERCEPTUAL"


def weights_folder() -> Path:
    """Where each file is looked for before it is downloaded. It may not exist yet."""
    return Path(os.environ.get(FOLDER_VARIABLE) or cache_folder("perceptual"))


def where_to_put() -> str:
    return f"into {weights_folder()}, or into a folder named by {FOLDER_VARIABLE}"


def import_extra(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UsageError(f'The perceptual loss, LPIPS and DISTS need {name}: pip install ".[perceptual]"') from None
