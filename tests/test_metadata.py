"""What a file says besides its colours: text, EXIF, geometry and a TIFF's extra channels."""

import io
import struct
import zlib

import numpy as np
import pytest
import pyvips
from helpers import gap, photo, save
from PIL import Image, IptcImagePlugin, PngImagePlugin

import sr_keras
from sr_keras import images
from sr_keras.images import ifd

PHOTO = photo(24, 32)
EXIF, GPS = 0x8769, 0x8825
PANORAMA = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:P="http://ns.google.com/photos/1.0/panorama/" '
    'P:FullPanoWidthPixels="{}" P:PoseHeadingDegrees="90"><P:CroppedAreaTopPixels>{}</P:CroppedAreaTopPixels>'
    "Café{}</x:xmpmeta>"
)


def enlarged(path, suffix=None):
    output = path.with_name(f"out{suffix or path.suffix}")
    return sr_keras.upscale(path, "bicubic", scale=2, output=output, overwrite=True)


def doubled(pixels):
    return sr_keras.upscale(pixels, "bicubic", scale=2)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def with_segment(path, marker, data):
    content = path.read_bytes()
    path.write_bytes(content[:2] + struct.pack(">BBH", 255, marker, len(data) + 2) + data + content[2:])
    return path


def write_tiff(path, samples, photometric, extra_samples):
    height, width, channels = samples.shape
    shorts = {256: [width], 257: [height], 258: [samples.itemsize * 8] * channels, 259: [1], 262: [photometric]}
    shorts |= {273: [8], 277: [channels], 278: [height], 279: [samples.nbytes], 338: extra_samples}
    with path.open("wb+") as file:
        file.write(b"II*\0\0\0\0\0" + samples.tobytes())
        ifd.append(file, {code: ifd.tag(ifd.SHORT, values) for code, values in shorts.items() if values})
    return path


def tiff_tags(path):
    with path.open("rb") as file:
        return next(ifd.Reader(file).directories())


def test_png_text_is_kept_as_written(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("Légende", "Café ©")
    text.add_itxt("parameters", "猫", zip=True)
    text.add_text("Packed", "é" * 500, zip=True)
    content = (source := save(tmp_path / "a.png", PHOTO, pnginfo=text)).read_bytes()
    source.write_bytes(content[:-12] + chunk(b"tEXt", b"Comment\0after the pixels") + content[-12:])
    expected = {"Légende": "Café ©", "parameters": "猫", "Packed": "é" * 500, "Comment": "after the pixels"}
    assert Image.open(enlarged(source)).text == expected


@pytest.mark.parametrize("before", [".jpg", ".tif", ".png", ".webp"])
@pytest.mark.parametrize("after", [".jpg", ".tif", ".png", ".webp"])
def test_exif_and_xmp_cross_between_formats(tmp_path, caplog, before, after):
    exif = Image.Exif()
    exif.update({0x010F: "Maker", 0x8298: "(c) Zoe", 0x0132: "2020:01:02 03:04:05"})
    exif[EXIF], exif[GPS] = {0x9003: "2019:01:01 00:00:00", 0x829A: 0.25}, {1: "N", 2: (52.0, 30.0, 0.0)}
    packet = PANORAMA.format(128, 5, "<xmp:Thumbnails><rdf:Alt>old</rdf:Alt></xmp:Thumbnails>").encode()
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", packet.decode())
    if before == ".tif":
        exif[700] = packet
    source = save(tmp_path / f"a{before}", PHOTO, exif=exif.tobytes(), xmp=packet, pnginfo=text)
    if before != ".png":  # Pillow cannot write this text, and a PNG's checksum keeps it from being put in afterwards.
        source.write_bytes(source.read_bytes().replace(b"(c) Zoe", "© Zoë".encode()))
    result = Image.open(output := enlarged(source, after))
    kept = result.getexif()
    assert (kept[0x010F], kept[0x0132]) == ("Maker", "2020:01:02 03:04:05")
    assert ("(c) Zoe" if before == ".png" else "© Zoë").encode() in output.read_bytes()
    assert [kept.get_ifd(EXIF)[code] for code in (0x9003, 0x829A, 0xA002)] == ["2019:01:01 00:00:00", 0.25, 64]
    assert kept.get_ifd(GPS)[2] == (52, 30, 0)
    assert result.info["xmp"] == PANORAMA.format(256, 10, "").encode()
    assert not caplog.messages


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_no_thumbnail_is_copied_and_iptc_is_kept_or_reported(tmp_path, caplog, suffix):
    Image.fromarray(PHOTO[:8, :8]).save(file := io.BytesIO(), "JPEG")
    thumbnail, record = file.getvalue(), b"\x1c\x02\x78\0\7caption"
    image = pyvips.Image.new_from_array(PHOTO, interpretation="srgb")
    image.set_type(pyvips.GValue.blob_type, "jpeg-thumbnail-data", thumbnail)
    image.jpegsave(source := tmp_path / "a.jpg")
    resources = [(0x0404, record), (0x040C, bytes(28) + thumbnail)]
    block = b"".join(b"8BIM" + struct.pack(">HHI", code, 0, len(data)) + data for code, data in resources)
    assert with_segment(source, 0xED, b"Photoshop 3.0\0" + block).read_bytes().count(thumbnail) == 2
    output = enlarged(source, suffix)
    assert thumbnail not in output.read_bytes()
    assert thumbnail not in sr_keras.upscale(Image.open(source), "bicubic", scale=2).info["exif"]
    if suffix in (".jpg", ".tif"):
        assert IptcImagePlugin.getiptcinfo(Image.open(output))[2, 120] == b"caption"
    else:
        assert caplog.messages == [f"{output} is written without IPTC"]


@pytest.mark.parametrize(("raster_type", "tie", "origin"), [(1, (6, 8), (500, 900)), (2, (6.5, 8.5), (497.5, 905))])
def test_a_map_covers_the_same_ground(tmp_path, raster_type, tie, origin):
    keys = (1, 1, 0, 2, 1025, 0, 1, raster_type, 3072, 0, 1, 32632)
    matrix = (10.0, 0.0, 0.0, 500.0, 0.0, -20.0, 0.0, 900.0, *[0.0] * 7, 1.0)
    tags = {33550: (10.0, 20.0, 0.0), 33922: (3.0, 4.0, 0.0, 530.0, 820.0, 0.0), 34264: matrix, 34735: keys}
    kept = Image.open(enlarged(save(tmp_path / "a.tif", PHOTO, tiffinfo=tags))).tag_v2
    assert (kept[33550], kept[33922], kept[34735]) == ((5, 10, 0), (*tie, 0, 530, 820, 0), keys)
    assert kept[34264][:8] == (5, 0, 0, origin[0], 0, -10, 0, origin[1])


def test_a_tiffs_overviews_are_not_pages(tmp_path):
    image = pyvips.Image.new_from_array(photo(64, 64), interpretation="srgb")
    image.tiffsave(tmp_path / "a.tif", pyramid=True, tile=True, tile_width=16, tile_height=16, bigtiff=True)
    assert gap(images.read(tmp_path / "a.tif").pixels, photo(64, 64)) == 0


def test_what_is_left_out_is_named_for_its_file(tmp_path, caplog):
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "A title")
    cases = [
        (save(tmp_path / "a.png", PHOTO, pnginfo=text), ".jpg", "PNG text"),
        (save(tmp_path / "b.tif", PHOTO, tiffinfo={33550: (1.0, 1.0, 0.0)}), ".png", "GeoTIFF tags"),
        (save(tmp_path / "c.tif", PHOTO, tiffinfo={65000: "private"}), ".tif", "TIFF tag 65000"),
        (save(tmp_path / "d.jpg", PHOTO, comment="hello"), ".bmp", "JPEG comments"),
        (with_segment(save(tmp_path / "e.jpg", PHOTO), 0xE2, b"MPF\0"), ".jpg", "the extra images"),
        (write_tiff(tmp_path / "f.tif", np.dstack([PHOTO, PHOTO]), 2, [0] * 3), ".png", "the extra channels"),
    ]
    for source, suffix, lost in cases:
        caplog.clear()
        assert f"{enlarged(source, suffix)} is written without {lost}" in caplog.text


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("colours", "kinds"), [(3, [0]), (3, [2, 0]), (3, [2, 2]), (3, [0, 2, 0]), (1, [0]), (1, [0, 0]), (1, [0] * 6)]
)
def test_extra_channels_are_enlarged_as_grey_and_keep_their_kind(tmp_path, dtype, colours, kinds):
    planes = [photo(24, 32, 20 * index)[..., 0] for index in range(colours + len(kinds))]
    samples = np.dstack(planes).astype(dtype) * dtype(np.iinfo(dtype).max // 255)
    samples[:12, :, colours:] = 0
    output = enlarged(write_tiff(tmp_path / "a.tif", samples, 2 if colours == 3 else 1, kinds))
    result = pyvips.Image.new_from_buffer(output.read_bytes(), "").numpy()
    together = [*range(colours), *([colours + kinds.index(2)] if 2 in kinds else [])]
    assert gap(result[..., together], doubled(samples[..., together])) == 0
    for index in set(range(len(planes))) - set(together):
        assert gap(result[..., index], doubled(samples[..., index])) == 0
    assert ifd.numbers(tiff_tags(output), 338) == kinds
    assert ifd.numbers(tiff_tags(output), 262) == [2 if colours == 3 else 1]


def test_extra_channels_that_wait_on_disk_are_the_same(tmp_path):
    source = write_tiff(tmp_path / "a.tif", np.dstack([PHOTO, PHOTO]), 2, [0] * 3)
    tight = sr_keras.upscale(source, "bicubic", scale=2, max_memory="128K")
    assert tight.read_bytes() == enlarged(source).read_bytes()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("colours", [1, 3])
def test_premultiplied_colour_is_not_darkened(tmp_path, dtype, colours):
    step = np.iinfo(dtype).max // 255
    samples = np.full((8, 8, colours + 2), [*[40 * step] * colours, 51 * step, 7 * step], dtype)
    picture = images.read(enlarged(write_tiff(tmp_path / "a.tif", samples, 2 if colours == 3 else 1, [1, 0])))
    assert gap(picture.pixels[8, 8] / step, [*[200] * colours, 51]) <= 1
    assert gap(picture.extra_channels[0][8, 8] / step, [7]) < 0.1


def test_a_cmyk_tiffs_extra_channel_is_not_alpha(tmp_path):
    samples = np.full((8, 8, 5), [0, 100, 200, 0, 9], np.uint8)
    picture = images.read(write_tiff(tmp_path / "a.tif", samples, 5, [0]))
    assert (picture.pixels[0, 0].tolist(), picture.extra_channels[0][0, 0]) == ([255, 155, 55], 9)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_bmp_is_written_with_its_resolution(tmp_path, channels):
    images.write(tmp_path / "a.bmp", images.Picture(PHOTO[:5, :7, :channels], (10, 20)))
    result = Image.open(tmp_path / "a.bmp")
    assert gap(np.atleast_3d(result), PHOTO[:5, :7, :channels]) == 0
    assert result.info["dpi"] == pytest.approx((254, 508), abs=0.1)
