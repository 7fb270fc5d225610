"""Animations and multi-page TIFFs."""

import numpy as np
import pytest
import pyvips
from helpers import gap, photo
from PIL import Image, ImageCms, ImageSequence

import sr_keras
from sr_keras import InputError, images, resize

DURATIONS = [40, 250, 1500]
FRAMES = [Image.fromarray(photo(12, 16, offset)) for offset in (0, 60, 120)]


def animation(path, frames=FRAMES, **options):
    frames[0].save(path, save_all=True, append_images=frames[1:], **{"duration": DURATIONS} | options)
    return path


def enlarged(path, **options):
    return sr_keras.upscale(path, "bicubic", scale=2, **options)


def played(path, mode="RGB"):
    frames = [frame.convert(mode) for frame in ImageSequence.Iterator(Image.open(path))]
    return [np.array(frame) for frame in frames], [frame.info.get("duration") for frame in frames]


@pytest.mark.parametrize("loop", [0, 1, 3])
@pytest.mark.parametrize("suffix", [".gif", ".webp", ".png"])
def test_frames_timing_and_loops_are_kept(tmp_path, suffix, loop, caplog):
    source = animation(tmp_path / f"a{suffix}", loop=loop, lossless=True)
    result = enlarged(source)
    frames, durations = played(result)
    assert (result.suffix, durations, Image.open(result).info["loop"]) == (suffix, DURATIONS, loop)
    for large, small in zip(frames, played(source)[0], strict=True):
        assert np.abs(large - resize.enlarge(small, 2).astype(float)).mean() <= (2 if suffix == ".gif" else 0)
    assert not caplog.records
    enlarged(source)
    assert "Skipped" in caplog.text


@pytest.mark.parametrize(("loop", "plays"), [({}, 1), ({"loop": 0}, 0), ({"loop": 2}, 3)])
def test_a_gifs_repeats_become_plays_in_other_formats(tmp_path, loop, plays):
    source = animation(tmp_path / "a.gif", **loop)
    for format in ("png", "webp"):
        result = enlarged(source, format=format)
        assert (Image.open(result).info["loop"], played(result)[1]) == (plays, DURATIONS)
    assert Image.open(enlarged(source)).info.get("loop") == loop.get("loop")


@pytest.mark.parametrize("suffix", [".gif", ".webp", ".png"])
def test_a_moving_sprite_leaves_no_trail(tmp_path, suffix):
    frames = np.zeros((3, 8, 24, 4), np.uint8)
    for index, frame in enumerate(frames):
        frame[:, 8 * index : 8 * index + 8] = (255, 0, 0, 255)
    disposal = {"disposal": 2} if suffix == ".gif" else {}
    source = animation(tmp_path / f"a{suffix}", list(map(Image.fromarray, frames)), lossless=True, **disposal)
    assert gap([frame[8, 8::16, 3] for frame in played(enlarged(source), "RGBA")[0]], 255 * np.eye(3)) == 0


def test_a_gif_keeps_its_background_exact_and_gains_new_colours(tmp_path):
    frames = np.full((3, 24, 96, 3), 255, np.uint8)
    frames[:, :, :24] = photo(24, 24, 100)
    frames[1, 8:16, 60:68], frames[2, 8:16, 70:78] = (0, 0, 255), (0, 0, 255)
    result = played(enlarged(animation(tmp_path / "a.png", list(map(Image.fromarray, frames))), format="gif"))[0]
    assert all((frame[:, -20:] == 255).all() for frame in result)
    assert gap(result[1][24, 128], (0, 0, 255)) == 0
    assert gap(result[1][:, :48], result[2][:, :48]) == 0


def test_an_animated_webps_metadata_is_kept(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    source = animation(tmp_path / "a.webp", icc_profile=profile, xmp=b"<x>Mine</x>")
    result = Image.open(enlarged(source))
    assert (result.info["icc_profile"], result.info["xmp"]) == (profile, b"<x>Mine</x>")
    again = enlarged(result.filename, format="gif")  # libvips reads what was written, as Pillow does.
    assert played(again)[1] == DURATIONS


@pytest.mark.parametrize(("disposal", "last"), [(0, (127, 0, 128, 255)), (1, (0, 0, 0, 0)), (2, (255, 0, 0, 255))])
def test_a_pngs_frames_are_blended_and_disposed_of(tmp_path, disposal, last):
    frames = [Image.new("RGBA", (8, 8), colour) for colour in ("#ff0000", "#0000ff80", "#00000000")]
    source = animation(tmp_path / "a.png", frames, blend=1, disposal=[0, disposal, 0])
    shown = [frame[4, 4] for frame in played(enlarged(source), "RGBA")[0]]
    assert gap(shown, [(255, 0, 0, 255), (127, 0, 128, 255), last]) == 0


def test_a_pngs_still_for_old_viewers_is_no_frame(tmp_path):
    source = animation(tmp_path / "a.png", default_image=True, duration=[100 / 3, 70])
    frames, durations = played(enlarged(source))
    assert durations == pytest.approx([100 / 3, 70], abs=0.5)
    assert gap(frames[0], resize.enlarge(np.array(FRAMES[1]), 2)) == 0


def test_an_animated_avif_needs_another_format(tmp_path):
    source = animation(tmp_path / "a.avif")
    with pytest.raises(InputError, match="AVIF cannot hold its 3 frames"):
        enlarged(source)
    assert played(enlarged(source, format="webp"))[1] == DURATIONS


def test_pages_keep_their_own_size_depth_and_tags(tmp_path):
    pages = [photo(12, 16), photo(9, 7)[..., 0], photo(5, 20)[..., 1].astype(np.uint16) * 257]
    source = animation(tmp_path / "a.tif", list(map(Image.fromarray, pages)), dpi=(100, 100), artist="Me")
    result = enlarged(source)
    assert pyvips.Image.new_from_file(result).get_n_pages() == 3
    for large, small in zip(ImageSequence.Iterator(Image.open(result)), pages, strict=True):
        assert gap(large, enlarged(small)) == 0
        assert (large.info["dpi"], large.tag_v2[315]) == (pytest.approx((200, 200)), "Me")
    with pytest.raises(InputError, match="PNG cannot hold its 3 pages"):
        enlarged(source, format="png")


@pytest.mark.parametrize("suffix", [".gif", ".webp", ".png", ".tif"])
def test_too_many_frames_or_a_cut_gets_one_line_and_no_file(cli, tmp_path, suffix):
    source = animation(tmp_path / f"a{suffix}", lossless=True)
    with pytest.raises(InputError, match="3 frames or pages"):
        images.read(source)  # Training and scoring take stills only.
    status, _, errors = cli("upscale", source, "--model", "bicubic", "--max-frames", 2)
    assert (status, errors.count("\n"), "over the limit of 2" in errors) == (1, 1, True)
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 9 // 10])
    status, _, errors = cli("upscale", source, "--model", "bicubic")
    assert (status, errors.count("\n"), "truncated" in errors) == (1, 1, True)
    assert list(tmp_path.iterdir()) == [source]
