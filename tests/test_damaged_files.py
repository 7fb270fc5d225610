"""Damaged files are refused, quirky ones open, and sound ones that cannot be read are not called damaged."""

import io
import struct
import sys

import numpy as np
import pytest
from helpers import gap, photo, python, save
from PIL import Image, PngImagePlugin

from sr_keras import images
from sr_keras.errors import InputError

KINDS = {
    "baseline": ("RGB", {}),
    "full chroma": ("RGB", {"subsampling": 0}),
    "progressive": ("RGB", {"progressive": True}),
    "restarts": ("RGB", {"restart_marker_rows": 1}),
    "grey": ("L", {}),
    "cmyk": ("CMYK", {}),
}


def jpeg(kind="baseline"):
    mode, options = KINDS[kind]
    Image.fromarray(photo(96, 128)).convert(mode).save(file := io.BytesIO(), "JPEG", quality=90, **options)
    return file.getvalue()


def read(folder, content):
    (folder / "a.jpg").write_bytes(content)
    return images.read(folder / "a.jpg").pixels


def patched(content, marker, offset, new):
    at = content.index(marker) + offset
    return content[:at] + new + content[at + len(new) :]


def zeroed_scan_header(content):
    size = content[content.index(b"\xff\xda") + 3]
    return content if b"\xff\xc2" in content else patched(content, b"\xff\xda", size - 1, bytes(3))


QUIRKS = {
    "scan header": zeroed_scan_header,
    "stray bytes": lambda content: content.replace(b"\xff\xdb", b"\0ab\xff\xdb", 1),
    "version": lambda content: content.replace(b"JFIF\0\1", b"JFIF\0\3", 1),
    "padding": lambda content: content[:-2] + bytes(300) + content[-2:],
    "trailer": lambda content: content + b"a video follows \xff\xd8\xff\xda",
    "bad profile": lambda content: content[:2] + b"\xff\xe2\0\x14ICC_PROFILE\0\5\2abcd" + content[2:],
}
DAMAGE = {
    "half": lambda content: content[: len(content) // 2],
    "half, closed": lambda content: content[: len(content) // 2] + b"\xff\xd9",
    "last rows": lambda content: content[:-40] + b"\xff\xd9",
    "gap": lambda content: content[: len(content) // 2] + content[len(content) * 3 // 4 :],
    "zeros to the end": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_quirks_change_no_pixel(tmp_path, kind):
    clean = read(tmp_path, jpeg(kind))
    for name, quirk in QUIRKS.items():
        assert gap(read(tmp_path, quirk(jpeg(kind))), clean) == 0, name


def test_a_missing_end_marker_is_harmless(tmp_path):
    assert gap(read(tmp_path, jpeg()[:-2]), read(tmp_path, jpeg())) == 0


def test_a_wiped_sector_is_told_from_a_flat_area(tmp_path):
    content = jpeg()
    for at in range(700, len(content) - 600, 100):
        with pytest.raises(InputError, match="truncated or damaged"):
            read(tmp_path, content[:at] + bytes(512) + content[at + 512 :])
    flat = save(tmp_path / "flat.jpg", np.full((512, 512, 3), 200, np.uint8), optimize=True)
    assert bytes(512) in flat.read_bytes()
    assert (images.read(flat).pixels == 200).all()


def test_padding_before_a_restart_is_harmless_and_hides_no_cut(tmp_path):
    padded = jpeg("restarts").replace(b"\xff\xd1", bytes(3) + b"\xff\xd1")
    assert gap(read(tmp_path, padded), read(tmp_path, jpeg("restarts"))) == 0
    with pytest.raises(InputError, match="truncated or damaged"):
        read(tmp_path, padded[: len(padded) * 2 // 3])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_even_behind_a_quirk(tmp_path, kind, damage):
    for quirk in (bytes, *(QUIRKS[name] for name in ("scan header", "stray bytes", "version", "bad profile"))):
        with pytest.raises(InputError, match="truncated or damaged"):
            read(tmp_path, DAMAGE[damage](quirk(jpeg(kind))))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_small_files_that_claim_to_be_huge_take_little_memory(tmp_path):
    (tmp_path / "a.jpg").write_bytes(patched(jpeg(), b"\xff\xc0", 5, struct.pack(">HH", 22000, 22000)))
    (tmp_path / "b.jpg").write_bytes(patched(jpeg("progressive"), b"\xff\xc2", 5, struct.pack(">HH", 22000, 22000)))
    bitmap = save(tmp_path / "c.bmp", photo(8, 8))
    bitmap.write_bytes(patched(bitmap.read_bytes(), b"BM", 18, struct.pack("<ii", 22000, 22000)))
    code = """
import pathlib, sys
from sr_keras import errors, images
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        images.read(path)
    except errors.InputError as error:
        print("damaged" in str(error))
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    *refused, kilobytes = python(code, tmp_path).split()
    assert refused == ["True"] * 3
    assert int(kilobytes) < 200_000


@pytest.mark.parametrize(
    ("suffix", "marker", "offset", "new", "cause"),
    [
        (".jpg", b"\xff\xc0", 1, b"\xc1\0\x11\x0c", "12-bit JPEG"),
        (".jpg", b"\xff\xc0", 1, b"\xc3", "lossless JPEG"),
        (".jpg", b"\xff\xc0", 1, b"\xc5", "hierarchical JPEG"),
        (".jpg", b"\xff\xc0", 1, b"\xf7", "JPEG-LS"),
        (".bmp", b"BM", 28, b"\x40", "kind of BMP"),
        (".bmp", b"BM", 30, b"\x05", "kind of BMP"),
        (".bmp", b"BM", 14, b"\x10", "kind of BMP"),
        (".tif", b"\x08\0\x08\0\x08\0", 0, b"\x0c\0" * 3, "12-bit TIFF"),
        (".tif", b"\x03\x01\x03\0", 8, struct.pack("<H", 34712), "kind of TIFF"),
    ],
)
def test_what_is_only_unsupported_is_not_called_damaged(tmp_path, suffix, marker, offset, new, cause):
    path = save(tmp_path / f"a{suffix}", photo(16, 16))
    path.write_bytes(patched(path.read_bytes(), marker, offset, new))
    with pytest.raises(InputError, match=f"{cause} is not supported"):
        images.read(path)


def test_a_png_with_much_text_opens(tmp_path):
    text = PngImagePlugin.PngInfo()
    for index in range(200):
        text.add_text(f"key {index}", "value")
    assert gap(images.read(save(tmp_path / "a.png", photo(8, 8), pnginfo=text)).pixels, photo(8, 8)) == 0


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".bmp"])
def test_a_spoiled_header_opens_or_gets_a_message(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x010F] = "Maker"
    path = save(tmp_path / f"a{suffix}", photo(8, 8), exif=exif)
    content, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(60):
        spoiled = bytearray(content)
        spoiled[rng.integers(min(len(content), 200))] = rng.choice([0, 1, 2, 5, 11, 255])
        path.write_bytes(spoiled)
        try:
            assert images.read(path).pixels.ndim == 3
        except InputError:
            refused += 1
    assert refused
