"""A TIFF's tags and extra channels. libvips carries few of the tags, and takes any extra channel for alpha."""

import io
import shutil
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

import numpy as np

from sr_keras.errors import InputError
from sr_keras.images import geotiff, ifd, photoshop
from sr_keras.images.picture import Metadata, Picture

_SUBFILE_TYPE, _BITS, _PHOTOMETRIC, _DESCRIPTION, _SAMPLES, _EXTRA_SAMPLES = 254, 258, 262, 270, 277, 338
_XMP, _IPTC, _PHOTOSHOP, _ICC_PROFILE, _LAYERS = 700, 33723, 34377, 34675, 37724
_STRIP_OFFSETS = 273
_MAKER_NOTE, _EXIF_WIDTH, _EXIF_HEIGHT = 37500, 40962, 40963
_REDUCED, _MASK = 1, 4  # Bits of the subfile type.
_UNSPECIFIED, _PREMULTIPLIED_ALPHA, _ALPHA = 0, 1, 2
_GREY, _RGB = 1, 2
_COLOUR_SAMPLES = {0: 1, 1: 1, 3: 1, 5: 4}  # By photometric interpretation: two greys, palette and CMYK. Else 3.
# What EXIF shares with TIFF: names, dates, authors, primaries, ratings, Windows's fields and EXIF's directories.
_DESCRIPTIVE = {269, _DESCRIPTION, 271, 272, 285, 305, 306, 315, 316, 318, 319, 33432, 18246, 18249}
_DESCRIPTIVE |= {*range(40091, 40096), ifd.EXIF, ifd.GPS}
_CARRIED = _DESCRIPTIVE | geotiff.TAGS | {_XMP, _IPTC, _PHOTOSHOP, _ICC_PROFILE}
_FIRST_PRIVATE_TAG = 32768  # Those below it that are not carried describe how the old pixels were stored.


class Page(NamedTuple):
    directory: int  # Its place among the file's directories, which include overviews and masks.
    metadata: Metadata


def read_pages(file: BinaryIO) -> list[Page]:
    reader = ifd.Reader(file)
    pages: list[Page] = []
    for index, tags in enumerate(reader.directories()):
        subfile_type = int(sum(ifd.numbers(tags, _SUBFILE_TYPE)))
        if not pages or not subfile_type & (_REDUCED | _MASK):
            pages.append(Page(index, _read_metadata(file, tags, reader.unreadable)))
        elif subfile_type & _MASK:
            pages[-1].metadata.left_out.append("the mask page")
        reader.unreadable.clear()
    if reader.cut_short:
        if len(pages) > 1:
            raise ValueError(f"it ends after page {len(pages)}")
        # Some programs leave rubbish where the offset of a second page would be.
        pages[0].metadata.left_out.append("any further pages (they point outside the file)")
    return pages


def _read_metadata(file: BinaryIO, tags: ifd.Directory, unreadable: list[int]) -> Metadata:
    if odd_depths := set(ifd.numbers(tags, _BITS)) - {1, 2, 4, 8, 16, 32, 64}:
        raise InputError(f"{max(odd_depths)}-bit TIFF is not supported; save it with 8 or 16 bits per channel")

    metadata = Metadata(xmp=ifd.data(tags, _XMP), photoshop=photoshop.parse(ifd.data(tags, _PHOTOSHOP)))
    metadata.geotiff = {code: tags[code] for code in geotiff.TAGS & tags.keys()}
    metadata.extra_samples = _extra_samples(tags)
    if record := _iptc(file, tags):
        metadata.photoshop[photoshop.IPTC] = b"", record
    if descriptive := _descriptive(tags, metadata.left_out):
        metadata.exif = ifd.to_exif(descriptive)
    unknown = {code for code in tags.keys() - _CARRIED if code >= _FIRST_PRIVATE_TAG}
    for code in sorted(unknown.union(unreadable)):
        metadata.left_out.append("Photoshop's layers" if code == _LAYERS else f"TIFF tag {code}")
    return metadata


def _iptc(file: BinaryIO, tags: ifd.Directory) -> bytes:
    """The record is bytes, but is often declared as 32-bit numbers, which a big-endian file must not swap."""
    entry = tags.get(_IPTC)
    if not isinstance(entry, ifd.Tag):
        return b""
    file.seek(0)
    return entry.values.byteswap().tobytes() if file.read(2) == b"MM" else entry.data


def _extra_samples(tags: ifd.Directory) -> list[int]:
    photometric, samples = (int(sum(ifd.numbers(tags, code))) for code in (_PHOTOMETRIC, _SAMPLES))
    count = max(samples - _COLOUR_SAMPLES.get(photometric, 3), 0)
    if _EXTRA_SAMPLES not in tags and count == 1 and photometric == _RGB:
        return [_ALPHA]  # OpenCV writes RGBA without saying so.
    declared = ifd.numbers(tags, _EXTRA_SAMPLES)[:count]
    # libvips divides premultiplied colour by its alpha while reading.
    kinds = [_ALPHA if kind in (_ALPHA, _PREMULTIPLIED_ALPHA) else _UNSPECIFIED for kind in declared]
    return kinds + [_UNSPECIFIED] * (count - len(kinds))


def _descriptive(tags: ifd.Directory, left_out: list[str]) -> ifd.Directory:
    """The tags that can move between a TIFF and an EXIF block. The names of those that cannot go to `left_out`."""
    kept = {code: tags[code] for code in _DESCRIPTIVE & tags.keys()}
    description = ifd.data(kept, _DESCRIPTION)
    if description.startswith(b'{"shape":') or b"<OME" in description:
        # tifffile and microscopy software would believe the old size that these state.
        del kept[_DESCRIPTION]
        if b"<OME" in description:
            left_out.append("the OME description")
    exif = kept.get(ifd.EXIF)
    if isinstance(exif, dict) and _MAKER_NOTE in exif:
        del exif[_MAKER_NOTE]
        left_out.append("the camera's maker note")  # It holds offsets into the file, and cannot be moved.
    return kept


def split_channels(samples: np.ndarray, kinds: list[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The colours with the first alpha, and each other channel. `kinds` are those of the last channels."""
    colours = samples.shape[2] - len(kinds)
    alpha = colours + kinds.index(_ALPHA) if _ALPHA in kinds else None
    extra = [samples[..., index : index + 1] for index in range(colours, samples.shape[2]) if index != alpha]
    if alpha is None:
        return samples[..., :colours], extra
    return samples[..., : colours + 1] if alpha == colours else samples[..., [*range(colours), alpha]], extra


def had_extra_channels(metadata: Metadata) -> bool:
    return metadata.extra_samples not in ([], [_ALPHA])


def alpha_position(picture: Picture) -> int:
    """How many extra channels come before alpha in the file."""
    kinds = _kinds(picture)
    return kinds.index(_ALPHA) if _ALPHA in kinds else 0


def _kinds(picture: Picture) -> list[int]:
    """The kind of each channel after the colours: as they were read, if the picture still has those channels."""
    original = picture.metadata.extra_samples
    plain = [_ALPHA] * picture.has_alpha + [_UNSPECIFIED] * len(picture.extra_channels)
    return original if len(original) == len(plain) and (_ALPHA in original) == picture.has_alpha else plain


def add_metadata(file: BinaryIO, picture: Picture) -> list[str]:
    """Adds to a file that libvips wrote, and returns the names of what had to be left out."""
    reader, metadata = ifd.Reader(file), picture.metadata
    tags = next(reader.directories()) | metadata.geotiff
    left_out: list[str] = []
    if metadata.exif:
        tags |= _descriptive(next(ifd.Reader(io.BytesIO(metadata.exif)).directories()), left_out)
    if isinstance(exif := tags.get(ifd.EXIF), dict):
        height, width = picture.pixels.shape[:2]
        exif |= {_EXIF_WIDTH: ifd.tag(ifd.LONG, [width]), _EXIF_HEIGHT: ifd.tag(ifd.LONG, [height])}
    tags[_PHOTOMETRIC] = ifd.tag(ifd.SHORT, [_RGB if picture.pixels.shape[2] > 2 else _GREY])
    if kinds := _kinds(picture):
        tags[_EXTRA_SAMPLES] = ifd.tag(ifd.SHORT, kinds)
    blocks = {
        _XMP: ifd.Tag(ifd.BYTE, metadata.xmp),
        _IPTC: ifd.Tag(ifd.UNDEFINED, metadata.photoshop.get(photoshop.IPTC, (b"", b""))[1]),
        _PHOTOSHOP: ifd.Tag(ifd.BYTE, photoshop.encode(metadata.photoshop)),
        _ICC_PROFILE: ifd.Tag(ifd.UNDEFINED, metadata.icc_profile),
    }
    tags |= {code: block for code, block in blocks.items() if block.data}
    ifd.append(file, tags, big=reader.big)
    return left_out


def join(file: BinaryIO, pages: Iterable[BinaryIO], *, big: bool) -> None:
    """Joins files of one page each, which libvips wrote. Only a BigTIFF can pass 4 GB."""
    file.write(b"II+\0\x08\0\0\0" + bytes(8) if big else b"II*\0" + bytes(4))
    link = None
    for page in pages:
        tags = next(ifd.Reader(page).directories())
        start = file.seek(0, io.SEEK_END)
        page.seek(0)
        shutil.copyfileobj(page, file)
        offsets = [start + offset for offset in ifd.numbers(tags, _STRIP_OFFSETS)]
        tags[_STRIP_OFFSETS] = ifd.tag(ifd.LONG8 if big else ifd.LONG, offsets)
        link = ifd.append(file, tags, big=big, link=link)
