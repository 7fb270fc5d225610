"""The outputs' formats and names, and the formats that phones and instruments save."""

import numpy as np
import pillow_heif
import pytest
import pyvips
from helpers import gap, photo, save
from PIL import Image, ImageCms, ImageOps

import sr_keras
from sr_keras import InputError, images, resize

PHOTO = photo(24, 32, offset=60)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def enlarged(path, **options):
    return sr_keras.upscale(path, "bicubic", scale=2, **options)


def error(a, b):
    return np.abs(np.asarray(a, float) - b).mean()


def exif(orientation=1):
    block = Image.Exif()
    block.update({0x013B: "A. Photographer", 0x0112: orientation})
    return block


@pytest.mark.parametrize("format", ["png", "jpg", "webp", "avif", "tif", "gif", "bmp"])
def test_a_folder_in_any_format_under_its_own_names(tmp_path, format):
    for name in ("a.png", "sub/b.jpg", "c.gif", "d.avif", "e.bmp"):
        save(tmp_path / "in" / name, PHOTO)
    result = enlarged(tmp_path / "in", format=format, keep_names=True)
    assert sorted(path.name for path in result.written) == [f"{stem}.{format}" for stem in "abcde"]
    for path in result.written:
        image = Image.open(path)
        assert image.format == Image.registered_extensions()[f".{format}"]
        assert error(image.convert("RGB"), resize.enlarge(PHOTO, 2)) < 5
    assert len(enlarged(tmp_path / "in", format=format, keep_names=True).skipped) == 5


def test_names_that_would_meet_keep_their_old_suffix(tmp_path):
    for name in ("a.png", "a.jpg", "a.tif"):
        save(tmp_path / "in" / name, PHOTO)
    written = enlarged(tmp_path / "in", format="jpg", keep_names=True).written
    assert sorted(path.name for path in written) == ["a.jpg", "a.png.jpg", "a.tif.jpg"]


def test_kept_names_never_take_another_options_output_for_done(tmp_path):
    source = save(tmp_path / "a.jpg", PHOTO)
    enlarged(source, output=f"{tmp_path}/out/", keep_names=True)
    with pytest.raises(InputError, match="other options"):
        enlarged(source, output=f"{tmp_path}/out/", keep_names=True, quality=50)


@pytest.mark.parametrize(
    ("name", "options", "lossy"), [("a.webp", {}, True), ("a.webp", {"lossless": True}, False), ("a.jpg", {}, True)]
)
def test_lossy_in_is_lossy_out(tmp_path, name, options, lossy):
    result = enlarged(save(tmp_path / name, PHOTO, **options), format="webp")
    assert (b"VP8L" not in result.read_bytes()) == lossy


@pytest.mark.parametrize("format", ["jpg", "webp", "avif"])
def test_quality_trades_size(tmp_path, format):
    source = save(tmp_path / "a.png", photo(64, 64, offset=80))
    low, high = (enlarged(source, format=format, quality=quality).stat().st_size for quality in (20, 90))
    assert low < 0.8 * high


@pytest.mark.parametrize("format", ["jpg", "png", "tif", "webp", "avif"])
def test_strip_leaves_only_the_profile(tmp_path, format):
    xmp = b"<x:xmpmeta xmlns:x='adobe:ns:meta/'>Secret</x:xmpmeta>"
    source = save(tmp_path / "a.jpg", PHOTO, icc_profile=PROFILE, exif=exif(), xmp=xmp, comment="Secret")
    kept, stripped = (enlarged(source, format=format, strip=strip) for strip in (False, True))
    for word in (b"Secret", b"Photographer"):
        assert (word in kept.read_bytes(), word in stripped.read_bytes()) == (True, False)
    assert Image.open(stripped).info["icc_profile"] == PROFILE


@pytest.mark.parametrize("strip", [False, True])
@pytest.mark.parametrize("format", ["jpg", "png", "tif", "bmp"])
def test_dpi_is_stated_and_changes_no_pixel(tmp_path, format, strip):
    source = save(tmp_path / "a.jpg", PHOTO, dpi=(96, 96), exif=exif(), xmp=b"<x tiff:XResolution='96/1'/>")
    result = enlarged(source, format=format, dpi=300, strip=strip)
    assert Image.open(result).size == (64, 48)
    assert Image.open(result).info["dpi"] == pytest.approx((300, 300), abs=0.1)
    assert b"tiff:XResolution" not in result.read_bytes()


def test_a_jpeg_needs_a_background_and_a_format_rounds_sixteen_bits(tmp_path, caplog):
    clear = save(tmp_path / "a.tif", np.dstack([PHOTO, 0 * PHOTO[..., 0]]))
    with pytest.raises(InputError, match="--background"):
        enlarged(clear, format="jpg")
    assert error(Image.open(enlarged(clear, format="jpg", background="#ff8800")), (255, 136, 0)) < 1
    assert not caplog.records
    deep = save(tmp_path / "b.png", np.full((8, 8), 100 * 257, np.uint16))
    for format in ("jpg", "bmp"):
        assert error(Image.open(enlarged(deep, format=format)), 100) == 0


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("suffix", [".heic", ".avif"])
def test_a_phones_photo_comes_out_upright_with_its_metadata(tmp_path, suffix, orientation):
    image, source = Image.fromarray(PHOTO), tmp_path / f"IMG{suffix}"
    image.info |= {"exif": exif(orientation=orientation).tobytes(), "icc_profile": PROFILE}
    if suffix == ".heic":
        pillow_heif.from_bytes("RGB", image.size, image.tobytes()).save(source, quality=95, **image.info)
    else:
        image.save(source, quality=95, **image.info)
    path = enlarged(source)
    assert path.name == f"IMG_bicubic-x2{'.jpg' if suffix == '.heic' else suffix}"
    result = Image.open(path)
    assert error(result, resize.enlarge(np.array(ImageOps.exif_transpose(image)), 2)) < 3
    assert (result.getexif().get(0x0112, 1), result.getexif()[0x013B]) == (1, "A. Photographer")
    assert result.info["icc_profile"] == PROFILE


def test_deep_and_transparent_heic_and_avif_stay_so(tmp_path):
    deep = np.dstack([PHOTO, np.tile(np.repeat([255, 128], 16), (24, 1))]).astype(np.uint16) * 257
    pillow_heif.from_bytes("RGBA;16", (32, 24), deep.tobytes()).save(tmp_path / "a.heic", quality=-1)
    images.write(tmp_path / "b.avif", images.Picture(deep))
    for name, suffix in (("a.heic", ".png"), ("b.avif", ".avif")):
        result = enlarged(tmp_path / name)
        pixels = images.read(result).pixels
        assert (result.suffix, pixels.dtype, pixels[..., 3].max()) == (suffix, np.uint16, 65535)
        assert error(pixels, resize.enlarge(deep, 2)) < 3 * 257


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("max_value", [None, 1000])
def test_a_float_tiff_stays_float_in_its_own_range(tmp_path, channels, max_value):
    values = PHOTO[..., :channels] * np.float32((max_value or 1) / 255)
    images.write(tmp_path / "a.tif", images.Picture(values))
    result = pyvips.Image.new_from_file(enlarged(tmp_path / "a.tif", max_value=max_value))
    assert result.format == "float"
    assert gap(np.atleast_3d(result.numpy()), resize.enlarge(values, 2).clip(0, max_value or 1)) < 1e-3
    with pytest.raises(InputError, match="PNG cannot hold floating-point"):
        enlarged(tmp_path / "a.tif", max_value=max_value, format="png")


@pytest.mark.parametrize("value", [1e-4, 1.2, -0.5, np.nan])
def test_a_float_tiff_in_another_range_is_refused(tmp_path, value):
    with pytest.raises(InputError, match="--max-value"):
        enlarged(save(tmp_path / "a.tif", np.eye(4, dtype=np.float32) * value))
