"""Finds and reads the convolutions of torchvision's VGG16, without PyTorch."""

import hashlib
import logging
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sr_keras.errors import InputError, first_line
from sr_keras.perceptual.downloads import import_extra, weights_folder, where_to_put

REPOSITORY = "timm/vgg16.tv_in1k"
REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
FILE_NAME = "model.safetensors"
# Of the convolutions' tensors, in order. The other nine tenths of the file are the classifier, which is never read.
SHA256 = "40acdda7c6b05249f81637b2571671ce938507c5f986db17af374cf62a2f42a6"

# The numbers of each stage's convolutions, in tensor names such as `features.5.weight`.
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


class Convolution(NamedTuple):
    kernel: np.ndarray  # In Keras's order: (3, 3, inputs, outputs).
    bias: np.ndarray


Stage = list[Convolution]


def pretrained() -> list[Stage]:
    """The ImageNet weights, from `weights_folder()` if they are there and otherwise from Hugging Face."""
    import_extra("safetensors")  # Before a long download, not after it.
    path = weights_folder() / FILE_NAME
    if not path.exists():
        path = _download()
    tensors = _read_tensors(path)
    digest = hashlib.sha256()
    for tensor in tensors.values():
        digest.update(tensor.tobytes())
    if digest.hexdigest() != SHA256:
        raise InputError(f"{path} does not match the SHA-256 of {REPOSITORY}. Delete it to download it again.")
    return _as_stages(tensors, path)


def read(location: str | os.PathLike[str]) -> list[Stage]:
    """Any weights with VGG16's layers, at any width, from a safetensors file or the folder that holds it."""
    path = Path(location)
    if path.is_dir():
        path = path / FILE_NAME
    return _as_stages(_read_tensors(path), path)


def _download() -> Path:
    hub = import_extra("huggingface_hub")
    if not hub.try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION):
        logging.getLogger("sr_keras").warning("Downloading VGG16 (528 MB) from Hugging Face, once.")
    try:
        return Path(hub.hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION))
    except Exception as error:  # The client lets its HTTP library's errors through, which share no base with its own.
        raise InputError(
            f"Could not download VGG16 ({type(error).__name__}). "
            f"Put {FILE_NAME} from Hugging Face's {REPOSITORY} {where_to_put()}."
        ) from error


def _read_tensors(path: Path) -> dict[str, np.ndarray]:
    safetensors = import_extra("safetensors")
    names = [f"features.{number}.{part}" for stage in STAGES for number in stage for part in ("weight", "bias")]
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in names}
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} cannot be read as VGG16 in safetensors format ({first_line(error)}).") from None


def _as_stages(tensors: dict[str, np.ndarray], path: Path) -> list[Stage]:
    stages: list[Stage] = []
    inputs = 3
    for numbers in STAGES:
        stages.append([])
        for number in numbers:
            kernel, bias = tensors[f"features.{number}.weight"], tensors[f"features.{number}.bias"]
            if bias.ndim != 1 or kernel.shape != (bias.size, inputs, 3, 3):
                raise InputError(f"{path} is not a VGG16: features.{number}.weight has the shape {kernel.shape}.")
            stages[-1].append(Convolution(kernel.transpose(2, 3, 1, 0).astype("float32"), bias.astype("float32")))
            inputs = bias.size
    return stages
