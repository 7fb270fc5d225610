"""What NVIDIA's driver says through `nvidia-smi`, and why a framework cannot use it. Nothing here loads Keras."""

import os
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

_SECONDS_TO_ANSWER = 20
_SECONDS_TO_IMPORT = 300
_LIST_GPUS = {
    "tensorflow": "import tensorflow as tf; tf.config.list_physical_devices('GPU')",
    "jax": "import jax; jax.devices('gpu')",
}
# The most telling kinds of line in a framework's log come first.
_REASONS = (
    r"Could not load dynamic library '(?!libnvinfer)[^']+'",
    r"failed call to cuInit.*",
    r"(?:Cannot dlopen some GPU libraries|Could not find cuda drivers|Ignoring visible gpu device)[^.]*",
    r"An NVIDIA GPU may be present.*installed",
    r"(?<=Error: ).+",
)


class Report(NamedTuple):
    gpus: tuple[str, ...] = ()
    failure: str = ""  # What the driver said, if it is installed and does not work.


def is_installed() -> bool:
    return shutil.which("nvidia-smi") is not None


def is_hidden() -> bool:
    """Whether the user has asked for no GPU through the environment."""
    return _first_visible() in ("", "-1") or os.environ.get("JAX_PLATFORMS") == "cpu"


def report() -> Report:
    if not is_installed():
        return Report()
    succeeded, text = _ask("--query-gpu=name,driver_version", "--format=csv,noheader")
    if succeeded:
        return Report(gpus=tuple(text.splitlines()))
    return Report() if "No devices were found" in text else Report(failure=text.partition("\n")[0] or "no answer")


def free_memory() -> int | None:
    """The bytes that are free on the first visible GPU, if the driver tells."""
    succeeded, mebibytes = _ask(f"--id={_first_visible()}", "--query-gpu=memory.free", "--format=csv,noheader,nounits")
    return int(mebibytes) * 2**20 if succeeded and mebibytes.isdecimal() else None


def why_unusable(backend: str) -> str:
    """The backend's own reason. It logs that only once, and only on request, so a new process is asked."""
    verbose = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=1"}
    _, log = _run([sys.executable, "-c", _LIST_GPUS[backend]], _SECONDS_TO_IMPORT, verbose)
    reasons = (match[0] for pattern in _REASONS if (match := re.search(pattern, log)))
    return next(reasons, "this build has no CUDA support").rstrip(". ")


def _first_visible() -> str:
    return os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()


def _ask(*options: str) -> tuple[bool, str]:
    return _run([shutil.which("nvidia-smi") or "nvidia-smi", *options], _SECONDS_TO_ANSWER)


def _run(command: list[str], seconds: float, environment: dict[str, str] | None = None) -> tuple[bool, str]:
    """Whether the command succeeded, and its output, or else all that it wrote."""
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=seconds, env=environment
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    succeeded = result.returncode == 0
    return succeeded, f"{result.stdout}\n{result.stderr if environment or not succeeded else ''}".strip()
