"""Brings an XMP packet up to date with its resized image. It is edited as text, so the rest stays as written."""

import re
from collections.abc import Callable

_PANORAMA = b"http://ns.google.com/photos/1.0/panorama/"
_TIFF = b"http://ns.adobe.com/tiff/1.0/"
_EXIF = b"http://ns.adobe.com/exif/1.0/"
_USUAL_PREFIXES = {_PANORAMA: b"GPano", _TIFF: b"tiff", _EXIF: b"exif"}
_THUMBNAILS = re.compile(rb"<(x[am]p:Thumbnails)\b[^>]*(?<!/)>.*?</\1>", re.DOTALL)
_RESOLUTION = re.compile(
    rb"""\stiff:(?:[XY]Resolution|ResolutionUnit)\s*=\s*["'][^"']*["']"""
    rb"|<(tiff:(?:[XY]Resolution|ResolutionUnit))>[^<]*</\1>"
)


def resized(packet: bytes, width: int, height: int, across: float, down: float) -> bytes:
    """The packet of an upright image of `width` by `height`, which grew by the factors `across` and `down`."""
    changes: list[tuple[bytes, bytes, Callable[[float], float]]] = [
        (_TIFF, b"Orientation", lambda old: 1),
        (_TIFF, b"ImageWidth", lambda old: width),
        (_TIFF, b"ImageLength", lambda old: height),
        (_TIFF, b"XResolution", lambda old: old * across),  # The numerator of a fraction.
        (_TIFF, b"YResolution", lambda old: old * down),
        (_EXIF, b"PixelXDimension", lambda old: width),
        (_EXIF, b"PixelYDimension", lambda old: height),
        (_PANORAMA, b"(?:FullPanoWidth|CroppedAreaImageWidth|CroppedAreaLeft)Pixels", lambda old: old * across),
        (_PANORAMA, b"(?:FullPanoHeight|CroppedAreaImageHeight|CroppedAreaTop)Pixels", lambda old: old * down),
        (_PANORAMA, b"LargestValidInteriorRect(?:Left|Width)", lambda old: old * across),
        (_PANORAMA, b"LargestValidInteriorRect(?:Top|Height)", lambda old: old * down),
    ]
    for namespace, name, change in changes:
        packet = _changed(packet, namespace, name, change)
    return _THUMBNAILS.sub(b"", packet)


def without_resolution(packet: bytes) -> bytes:
    """For an image that is given another DPI, which its file states elsewhere."""
    return _RESOLUTION.sub(b"", packet)


def _changed(packet: bytes, namespace: bytes, name: bytes, change: Callable[[float], float]) -> bytes:
    """Changes a number, whether it is written as an attribute or as an element, and under any prefix."""
    declared = re.findall(rb"""xmlns:([\w-]+)\s*=\s*["']%b["']""" % re.escape(namespace), packet)
    prefixes = b"|".join(declared or [_USUAL_PREFIXES[namespace]])
    pattern = rb"""([<\s](?:%b):%b(?:\s*=\s*["']|(?:\s[^<>]*)?>)\s*)(-?\d{1,15}(?:\.\d+)?)""" % (prefixes, name)
    return re.sub(pattern, lambda match: b"%b%d" % (match[1], round(change(float(match[2])))), packet)
