"""Files as people save them, through `upscale`."""

import struct
import zlib

import numpy as np
import pytest
import pyvips
from helpers import MOBILE, gap, photo, save
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

import sr_keras
from sr_keras import images, resize
from sr_keras.errors import InputError

PHOTO = photo(24, 32)


def enlarged(path, suffix=".png"):
    return sr_keras.upscale(path, MOBILE, output=path.with_name(f"out{suffix}"), overwrite=True)


def pixels(path):
    return images.read(path).pixels


@pytest.mark.parametrize("name", ["照片 é [1].PNG", "a.JpG", "a[Q=1].webp", "-a.TIFF", "a.bmp", "%s $(x).tif"])
def test_each_format_under_any_name(tmp_path, name):
    source = save(tmp_path / name, PHOTO)
    result = sr_keras.upscale(source, MOBILE)
    assert result.name.startswith(f"{source.stem}_{MOBILE}")
    expected = sr_keras.upscale(np.array(Image.open(source)), MOBILE)
    assert np.abs(pixels(result) - expected.astype(float)).mean() < (2 if name.endswith(("JpG", "webp")) else 0.01)


def test_the_content_decides_the_format(tmp_path):
    assert gap(pixels(save(tmp_path / "a.jpg", PHOTO, format="PNG")), PHOTO) == 0


@pytest.mark.parametrize(("mode", "channels"), [("1", 1), ("L", 1), ("LA", 2), ("P", 3), ("RGBA", 4)])
def test_modes(tmp_path, mode, channels):
    image = Image.fromarray(PHOTO).convert(mode)
    image.save(tmp_path / "a.png")
    result = pixels(enlarged(tmp_path / "a.png"))
    assert result.shape == (48, 64, channels)
    assert gap(result, np.atleast_3d(sr_keras.upscale(image, MOBILE))) == 0


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_keep_their_precision_in_the_dark(tmp_path, suffix, channels):
    ramp = np.linspace(200, 900, 64)[None, :, None].repeat(16, 0).repeat(channels, 2).astype(np.uint16)
    if channels in (2, 4):
        ramp[..., -1] = 65535
    images.write(tmp_path / f"a{suffix}", images.Picture(ramp))
    result = pixels(enlarged(tmp_path / f"a{suffix}", suffix))
    assert result.dtype == np.uint16
    assert result.shape == (32, 128, channels)
    assert len(np.unique(result[..., 0])) > 100
    assert np.abs(result - resize.enlarge(ramp, 2).astype(float)).mean() < 10


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_come_out_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    source = save(tmp_path / f"a{suffix}", PHOTO, exif=exif)
    upright = np.array(ImageOps.exif_transpose(Image.open(source)))
    result = Image.open(enlarged(source, suffix))
    assert result.getexif().get(0x0112, 1) == 1
    assert np.abs(np.array(result) - sr_keras.upscale(upright, MOBILE).astype(float)).mean() < 2


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_metadata_is_kept_and_dpi_scaled(tmp_path, suffix):
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[0x013B] = "A. Photographer"
    xmp = b"<x:xmpmeta xmlns:x='adobe:ns:meta/' tiff:Orientation='6'/>"
    source = save(tmp_path / "a.jpg", PHOTO, icc_profile=profile, exif=exif, dpi=(150, 150), xmp=xmp, comment="hello")
    result = Image.open(enlarged(source, suffix))
    assert result.info["icc_profile"] == profile
    assert result.getexif()[0x013B] == "A. Photographer"
    assert result.info["dpi"] == pytest.approx((300, 300), abs=0.1)
    assert xmp.replace(b"6", b"1").decode() in str(result.info.get("xmp") or result.text["XML:com.adobe.xmp"])
    assert suffix == ".png" or result.info["comment"] == b"hello"


def test_a_pngs_gamma_is_kept(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    chunks.add_text("Title", "A title")
    result = Image.open(enlarged(save(tmp_path / "a.png", PHOTO, pnginfo=chunks)))
    assert (result.info["gamma"], result.text["Title"]) == (1, "A title")


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_gets_its_colours(tmp_path, suffix):
    colour = np.full((16, 16, 3), (180, 120, 90), np.uint8)
    pyvips.Image.new_from_array(colour, interpretation="srgb").icc_transform("cmyk").write_to_file(
        tmp_path / f"a{suffix}"
    )
    Image.fromarray(colour).convert("CMYK").save(tmp_path / f"untagged{suffix}")
    for name in ("a", "untagged"):
        assert gap(pixels(enlarged(tmp_path / f"{name}{suffix}"))[16, 16], colour[0, 0]) < 8
        profile = Image.open(tmp_path / "out.png").info.get("icc_profile")
        assert profile is None or profile[16:20] == b"RGB "


def test_hidden_colour_never_shows():
    disc = np.hypot(*(np.indices((32, 32)) - 15.5)) < 10
    results = []
    for hidden in ((0, 0, 0, 0), (0, 255, 0, 0)):
        image = np.where(disc[..., None], 255, hidden).astype(np.uint8)
        results.append(sr_keras.upscale(image, MOBILE))
    assert gap(*results) == 0
    colour, alpha = results[0][..., :3], results[0][..., 3]
    assert colour[alpha > 0].min() > 250
    assert (alpha[24:40, 24:40] == 255).all()
    assert len(np.unique(alpha)) > 8


def write_unsupported(path):
    match path.stem:
        case "float":
            Image.fromarray(np.full((4, 4), 200, np.float32)).save(path)
        case "phone":
            path.write_bytes(b"\0\0\0\x18ftypheic" + bytes(32))
        case "cut":
            path.write_bytes((content := save(path, photo(64, 64)).read_bytes())[: len(content) * 2 // 3])
        case "huge":
            chunks = [b"IHDR" + struct.pack(">IIBBBBB", 30000, 30000, 8, 0, 0, 0, 0), b"IDAT" + zlib.compress(b"\0")]
            framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
            path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
        case _:
            path.write_text("" if path.stem == "empty" else "some text")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("float.tif", "floating-point"),
        ("phone.jpg", "HEIC"),
        *((f"cut.{suffix}", "truncated") for suffix in ("png", "jpg", "webp", "tif", "bmp", "gif", "avif")),
        ("huge.png", "30000x30000 is over the limit"),
        ("empty.png", "empty"),
        ("text.png", "not a PNG"),
    ],
)
def test_what_cannot_be_kept_is_refused_by_cause(tmp_path, name, cause):
    write_unsupported(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        enlarged(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_output_format_that_would_lose_something_is_refused(tmp_path):
    with pytest.raises(InputError, match="JPEG cannot hold transparency"):
        enlarged(save(tmp_path / "a.png", np.dstack([PHOTO, PHOTO[..., 0]])), ".jpg")
    with pytest.raises(InputError, match="WebP cannot hold 16-bit"):
        enlarged(save(tmp_path / "b.png", PHOTO[..., 0].astype(np.uint16)), ".webp")
    opaque = save(tmp_path / "c.png", np.dstack([PHOTO, np.full((24, 32), 255, np.uint8)]))
    assert pixels(enlarged(opaque, ".jpg")).shape == (48, 64, 3)
