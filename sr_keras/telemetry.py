"""Imports OpenVINO, and LiteRT, which on Windows imports OpenVINO, without letting it send a usage event."""

import importlib
import sys
import threading
from functools import cache
from typing import Any

_CONVERTER = "openvino.tools.ovc"  # Importing it sends the event. Nothing here needs it.
_lock = threading.Lock()


@cache
def import_silently(name: str) -> Any:
    with _lock:
        if "openvino" in sys.modules:
            return importlib.import_module(name)
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]
        try:
            return importlib.import_module(name)
        finally:
            del sys.modules[_CONVERTER]
            if openvino := sys.modules.get("openvino"):
                vars(openvino)["__getattr__"] = _converter_on_request


def _converter_on_request(name: str) -> Any:
    """Keeps `openvino.convert_model` working for the program that imported us."""
    if name != "convert_model":
        raise AttributeError(f"module 'openvino' has no attribute {name!r}")
    return importlib.import_module(_CONVERTER).convert_model
