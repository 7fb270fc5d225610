"""The formats that are written: their suffixes, what each can hold, and the user's choices about encoding."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sr_keras.errors import UsageError, check_choice, check_positive, check_range


class Format(NamedTuple):
    suffixes: tuple[str, ...]  # The usual one first.
    alpha: bool
    deep: bool  # More than 8 bits a sample.
    frames: bool
    longest_side: int


IMAGE_FORMATS = {
    "PNG": Format((".png", ".apng"), alpha=True, deep=True, frames=True, longest_side=10_000_000),
    "JPEG": Format((".jpg", ".jpeg", ".jpe", ".jfif"), alpha=False, deep=False, frames=False, longest_side=65_500),
    "WebP": Format((".webp",), alpha=True, deep=False, frames=True, longest_side=16_383),
    "AVIF": Format((".avif",), alpha=True, deep=True, frames=False, longest_side=16_384),
    "TIFF": Format((".tif", ".tiff"), alpha=True, deep=True, frames=True, longest_side=10_000_000),
    "GIF": Format((".gif",), alpha=True, deep=False, frames=True, longest_side=65_535),
    "BMP": Format((".bmp",), alpha=False, deep=False, frames=False, longest_side=32_767),
}
VIDEO_FORMATS = {
    name: Format(suffixes, alpha=False, deep=True, frames=True, longest_side=16_384)
    for name, suffixes in {"MP4": (".mp4", ".m4v"), "MOV": (".mov",), "MKV": (".mkv",), "WebM": (".webm",)}.items()
}
FORMATS = IMAGE_FORMATS | VIDEO_FORMATS
BY_SUFFIX = {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes}
CHOICES = [format.suffixes[0][1:] for format in FORMATS.values()]

HEIC_SUFFIXES = {".heic", ".heif", ".hif"}
VIDEO_SUFFIXES = {suffix for suffix, name in BY_SUFFIX.items() if name in VIDEO_FORMATS}
VIDEO_SUFFIXES |= {".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".flv", ".3gp"}  # Read, and not written.


def format_of(path: Path, among: dict[str, Format] = IMAGE_FORMATS) -> str:
    """The name of the format that `path`'s suffix asks for."""
    name = BY_SUFFIX.get(path.suffix.lower(), "")
    if name not in among:
        suffixes = ", ".join(format.suffixes[0] for format in among.values())
        raise UsageError(f"{path}: an output's name must end in one of {suffixes}.")
    return name


@dataclass(frozen=True)
class Encoding:
    """How outputs are written. `Upscaler` describes each field."""

    format: str | None = None  # A key of `FORMATS`.
    quality: int | None = None
    dpi: float | None = None
    strip: bool = False

    @classmethod
    def checked(cls, format: str | None, quality: int | None, dpi: float | None, strip: bool) -> "Encoding":
        """`format` is a suffix without its dot."""
        name = BY_SUFFIX.get(f".{format}".lower()) if format is not None else None
        if format is not None and name is None:
            check_choice("format", format, CHOICES)
        if quality is not None:
            check_range("quality", quality, 1, 100)
            if name in ("PNG", "TIFF", "GIF", "BMP"):
                raise UsageError(f"{name} has no `quality`. It is for JPEG, WebP, AVIF and video.")
        check_positive(dpi=dpi)
        if dpi is not None and not 1 <= dpi <= 65_535:
            raise UsageError(f"`dpi` must be from 1 to 65,535, got {dpi!r}.")
        return cls(name, quality and int(quality), dpi and float(dpi), bool(strip))


DEFAULT_ENCODING = Encoding()
