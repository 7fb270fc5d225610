"""Image super-resolution with MAMNet and CWSR. Public names load on first use, so importing is instant."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["cwsr", "draw_maps", "evaluate", "load", "mamnet", "patches", "upscale"]

_HOMES = {
    "cwsr": "models.cwsr",
    "draw_maps": "maps",
    "evaluate": "evaluation",
    "load": "loading",
    "mamnet": "models.mamnet",
    "patches": "data.pipeline",
    "upscale": "upscaling",
}

if TYPE_CHECKING:
    from sr_keras.data.pipeline import patches
    from sr_keras.evaluation import evaluate
    from sr_keras.loading import load
    from sr_keras.maps import draw_maps
    from sr_keras.models.cwsr import cwsr
    from sr_keras.models.mamnet import mamnet
    from sr_keras.upscaling import upscale


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sr_keras' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sr_keras.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
