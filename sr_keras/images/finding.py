"""Which files in a folder are meant as images."""

import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

from sr_keras.files import real_path
from sr_keras.images.formats import HEIC_SUFFIXES, IMAGE_FORMATS, VIDEO_SUFFIXES

logger = logging.getLogger("sr_keras")

RAW_SUFFIXES = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".pef"}
# Pictures that cannot be read. They are refused by name, not passed over as if they were text.
_FOREIGN = {".jxl", ".jp2", ".exr", ".hdr", ".psd", ".ppm", ".pgm", ".tga"}
_SUFFIXES = {suffix for format in IMAGE_FORMATS.values() for suffix in format.suffixes}
_SUFFIXES |= HEIC_SUFFIXES | RAW_SUFFIXES | _FOREIGN


@dataclass
class Listing:
    """What lies under a folder, sorted by path. Hidden files and folders are in no part of it."""

    images: list[Path] = field(default_factory=list)
    videos: list[Path] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)  # With the reason.
    unreadable: dict[Path, OSError] = field(default_factory=dict)  # Folders and links, which may hide images.


def list_folder(folder: Path) -> Listing:
    """Follows links to folders, except to those that are listed anyway."""
    listing, roots = Listing(), [real_path(folder)]

    def visit(path: Path) -> None:
        if os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, this never raises.
            if path.is_symlink():
                target = real_path(path)
                if any(target.is_relative_to(root) for root in roots) or roots[0].is_relative_to(target):
                    listing.passed_over[path] = f"a link back to {target}"
                    return
                roots.append(target)
            visit_children(path)
        elif path.suffix.lower() in _SUFFIXES:
            listing.images.append(path)
        elif path.suffix.lower() in VIDEO_SUFFIXES:
            listing.videos.append(path)
        else:
            path.stat()  # Raises for a broken or looping link.
            listing.passed_over[path] = "not an image"

    def visit_children(parent: Path) -> None:
        for path in sorted(parent.iterdir()):
            try:
                if not path.name.startswith("."):
                    visit(path)
            except OSError as error:
                listing.unreadable[path] = error

    visit_children(folder)
    return listing


def find_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images under `folder` and the other files, both sorted. What cannot be looked into is logged."""
    listing = list_folder(folder)
    for path, error in listing.unreadable.items():
        logger.warning("Passed over %s: %s", path, error.strerror)
    return listing.images, sorted([*listing.passed_over, *listing.videos])
