"""OpenVINO, imported without its telemetry."""

import sys
from functools import cache
from typing import Any


@cache
def openvino() -> Any:
    """Importing OpenVINO's converter sends a usage event, so it is kept from loading. Nothing here needs it."""
    if "openvino" not in sys.modules:
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        try:
            __import__("openvino")
        finally:
            del sys.modules["openvino.tools.ovc"]
    return sys.modules["openvino"]


@cache
def core() -> Any:
    return openvino().Core()
