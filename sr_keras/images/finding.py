"""Which files in a folder are meant as images."""

from pathlib import Path

FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".jpe": "JPEG",
    ".jfif": "JPEG",
    ".webp": "WebP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
}
RAW_SUFFIXES = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".pef"}
# Pictures that cannot be read. They are refused by name, not passed over as if they were text.
_FOREIGN = {".heic", ".heif", ".avif", ".gif", ".jxl", ".jp2", ".exr", ".hdr", ".psd", ".ppm", ".pgm", ".tga"}


def find_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images under `folder` and the other files, both sorted. Hidden files and folders are in neither."""
    images, others = [], []
    for path in sorted(folder.rglob("*")):
        if path.is_dir() or any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        if path.suffix.lower() in FORMATS.keys() | RAW_SUFFIXES | _FOREIGN:
            images.append(path)
        else:
            others.append(path)
    return images, others
