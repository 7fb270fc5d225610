"""What this machine computes fastest."""

import json
import os
import shutil
import sys
from functools import cache
from pathlib import Path


def is_capped() -> bool:
    """Whether oneDNN, under TensorFlow and OpenVINO, has been told to do without its half-precision instructions."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()
    return limit.startswith(("SSE", "AVX2")) or limit in ("AVX", "AVX512_CORE", "AVX512_CORE_VNNI")


@cache
def _processor_flags() -> set[str]:
    info = Path("/proc/cpuinfo")
    flags = set(info.read_text().split()) if info.exists() else set()
    return set() if is_capped() else flags


def has_bfloat16() -> bool:
    """Whether the processor has bfloat16 instructions. Without them, bfloat16 is slower than float32."""
    return bool({"avx512_bf16", "amx_bf16"} & _processor_flags())


def has_vnni() -> bool:
    return bool({"avx512_vnni", "avx_vnni"} & _processor_flags())


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def backend() -> str:
    """The backend that Keras uses, or will once it is imported."""
    if "keras" in sys.modules:
        return sys.modules["keras"].backend.backend()
    settings = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras") / "keras.json"
    stored = json.loads(settings.read_text()) if settings.exists() else {}
    return os.environ.get("KERAS_BACKEND") or stored.get("backend", "tensorflow")


def accelerators() -> list[str]:
    """The GPUs or TPUs that Keras's backend can use."""
    import keras

    return [device for device in keras.distribution.list_devices() if not device.startswith("cpu")]


def has_usable_gpu() -> bool:
    """Keras is loaded to ask only where a GPU is likely."""
    likely = "keras" in sys.modules or shutil.which("nvidia-smi") or shutil.which("rocm-smi")
    return bool(likely and accelerators())


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error` is TensorFlow's or JAX's way to say that a device is full."""
    return "RESOURCE_EXHAUSTED" in str(error) or type(error).__name__ == "ResourceExhaustedError"


def fastest_dtype() -> str:
    """The fastest compute type for Keras's backend here."""
    import keras

    if devices := accelerators():
        return "bfloat16" if devices[0].startswith("tpu") else "float16"
    return "bfloat16" if keras.backend.backend() == "tensorflow" and has_bfloat16() else "float32"


def policy(precision: str) -> str:
    """Keras's name for computing in `precision` with float32 weights."""
    return precision if precision == "float32" else f"mixed_{precision}"
