"""Which files of a folder are ground truth, and which are their inputs."""

import sys

import pytest
from helpers import photo, save

import sr_keras
from sr_keras.data.layouts import find_layout
from sr_keras.data.pool import load_pool, load_pools
from sr_keras.errors import InputError, UsageError

DIV2K = """
    DIV2K_train_HR/0001 DIV2K_train_LR_bicubic/X2/0001x2 DIV2K_train_LR_bicubic/X4/0001x4
    DIV2K_train_LR_unknown/X4/0001x4 DIV2K_train_LR_mild/0001x4m DIV2K_train_LR_x8/0001x8
    DIV2K_valid_HR/0801 DIV2K_valid_LR_bicubic/X4/0801x4 DIV2K_test_LR_bicubic/X4/0901x4
"""


def touch(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.png").touch()


def found(root, scale=4, split="train", within=""):
    """Such as "HR/a=LR/a" for a pair, and "a" for ground truth alone."""
    entries = find_layout(root / within, scale, split).entries
    pairs = [[path for path in (entry.high_path, entry.low_path) if path] for entry in entries]
    return " ".join("=".join(path.relative_to(root).with_suffix("").as_posix() for path in pair) for pair in pairs)


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
@pytest.mark.parametrize(
    ("expected", "unused"),
    [
        ("HR/a=LR/a HR/trip/a=LR/trip/a", "results/a"),
        ("gt/a=lq/a", ""),
        ("HR/a=LR_bicubic/X4/ax4", "LR_bicubic/X2/ax2 LR/a"),
        ("HR/a=LR/X4/a_x4", "LR/X2/a_x2"),
        ("HR/box2=LR/box2 HR/box3=LR/box3x4", ""),
        ("HR/a", "LR_bicubic/X2/ax2"),
        ("GTmod12/a=LRbicx4/a", "LRbicx2/a original/a"),
        ("HR/a=X4/a", "X2/a"),
        ("x4/HR/a=x4/LR/a", "x2/HR/a x2/LR/a"),
        ("HR/x4/a=LR/x4/a", "HR/x2/a LR/x2/a"),
        ("high_res/a=low_res/a", ""),
        ("GroundTruth/a=LowResolution/a", ""),
        ("target/a=input/a", ""),
        ("high_quality/a=low_quality/a", ""),
        ("original/a=LR/a", ""),
        ("trainHR/a=trainLR/a", "valHR/b valLR/b"),
        ("HR/a_HR=LR/a_LR", ""),
        ("train/gt/a=train/lq/a", "val/gt/a val/lq/a test/gt/a"),
        ("HR/train/a=LR/train/a", "HR/val/a LR/val/a"),
        ("train/a", "val/b test/c"),
        ("Set14/HR/a=Set14/LR/a Set5/HR/a=Set5/LR/a Zoo/HR/a", ""),
        ("Flickr2K_HR/1=Flickr2K_LR_bicubic/X4/1x4", ""),
        ("D_train_HR/D_train_HR/1=D_train_LR_bicubic/D_train_LR_bicubic/X4/1x4", ""),
        ("D_train_HR_sub/1_s001=D_train_LR_bicubic/X4_sub/1_s001", ""),
        ("D_HR/1=D_LR_wild/1x4w1 D_HR/1=D_LR_wild/1x4w2", ""),
        ("train_sharp/000/1=train_sharp_bicubic/X4/000/1", ""),
        ("Canon/Train/4/c1_HR=Canon/Train/4/c1_LR4", "Canon/Train/2/c1_HR Canon/Train/2/c1_LR2 Canon/Test/4/c1_HR"),
        ("c1_HR=c1_LR4", "c1_LR2"),
        ("Train_x4/train_HR/d_x4=Train_x4/train_LR/d_x1", ""),
        ("image_SRF_4/i_SRF_4_HR=image_SRF_4/i_SRF_4_LR", "image_SRF_4/i_SRF_4_bicubic image_SRF_2/i_SRF_2_LR"),
        ("hr_1=lr_1", ""),
        ("a=a_LR b=b_LR", ""),
        ("1=1x4", ""),
        # Names that only look like a layout.
        ("cars/a train/b", ""),
        ("beach/1 high_tide/1 low_tide/1", ""),
        ("Porsche_GT/a Volvo/b", ""),
        ("a b c d_LR", ""),
        ("a b c d_HQ", "d_LQ"),
        ("a b trips/HR/c", ""),
        ("4x/a 10x/b", ""),
        ("HR/Porsche_GT/a=LR/Porsche_GT/a", ""),
    ],
)
def test_layouts(tmp_path, expected, unused, case):
    touch(tmp_path, case(f"{expected.replace('=', ' ')} {unused}"))
    assert sorted(found(tmp_path).split()) == sorted(case(expected).split())


def test_an_unzipped_div2k(tmp_path):
    touch(tmp_path, DIV2K)
    assert found(tmp_path) == "DIV2K_train_HR/0001=DIV2K_train_LR_bicubic/X4/0001x4"
    assert found(tmp_path, 3) == "DIV2K_train_HR/0001"
    assert found(tmp_path, 8) == "DIV2K_train_HR/0001=DIV2K_train_LR_x8/0001x8"
    assert found(tmp_path, split="test") == "DIV2K_valid_HR/0801=DIV2K_valid_LR_bicubic/X4/0801x4"
    assert found(tmp_path, within="DIV2K_train_HR") == "DIV2K_train_HR/0001"
    for inputs in ("DIV2K_train_LR_unknown", "DIV2K_train_LR_unknown/X4"):
        assert found(tmp_path, within=inputs) == "DIV2K_train_HR/0001=DIV2K_train_LR_unknown/X4/0001x4"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("HR/a GT/a LR/a", "ambiguous.*GT.*HR"),
        ("HR/a LR/a lq/a", "ambiguous.*LR, lq"),
        ("HR/a LR/b", "names do not match"),
        ("a_HR b_LR", "names do not match"),
        ("pictures/a LR/a", "in LR, but no ground truth"),
        ("DIV2K_train_LR_bicubic/X4/1x4", "no ground truth"),
        ("a x4/a", "in x4, but no ground truth"),
        ("output/a input/a", "in input, but no ground truth"),
        ("HR/a LR/X2/a", "Pass --scale 2"),
        ("val/a test/a", "only validation and test"),
    ],
)
def test_an_unclear_layout_is_refused_by_name(tmp_path, files, message):
    touch(tmp_path, files)
    with pytest.raises(InputError, match=message):
        found(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_linked_folders_are_followed(tmp_path):
    touch(tmp_path, "one/a two/a")
    (root := tmp_path / "set").mkdir()
    (root / "HR").symlink_to(tmp_path / "one")
    (root / "LR").symlink_to(tmp_path / "two")
    (root / "HR" / "train").symlink_to(root)
    assert found(root) == "HR/a=LR/a"


def save_pair(root, name="a.png", offset=0):
    save(root / "gt" / name, photo(40, 40, offset))
    save(root / "lq" / name, photo(40, 40, offset)[::2, ::2])


def test_pairs_that_an_option_would_ignore_are_refused(tmp_path):
    save_pair(tmp_path)
    calls = {
        "--degradation photo": lambda data: load_pool(data, [2], 8, "photo"),
        "second --scale": lambda data: load_pool(data, [2, 4], 8),
        "--degrade area": lambda data: sr_keras.evaluate("bicubic", data, scale=2, degrade=["area"]),
        "--degrade blur:2": lambda data: sr_keras.evaluate("bicubic", data, scale=2, degrade=["blur:2"]),
    }
    for option, call in calls.items():
        with pytest.raises(UsageError, match=f"{option} would ignore.*name .*gt instead"):
            call(tmp_path)
        assert len(call(tmp_path / "gt")) == 1
    with pytest.raises(InputError, match="they fit --scale 2"):
        load_pool(tmp_path, [4], 8)


def test_a_pool_says_what_it_holds_and_validates_on_its_own_split(tmp_path):
    for name in ("a.png", "b.png"):
        save_pair(tmp_path / "mine" / "train", name)
    save_pair(tmp_path / "mine" / "val", offset=90)
    pool, held_out = load_pools(tmp_path / "mine", None, [2], 8)
    assert pool.description == (
        "2 pairs, 0.0 megapixels, 8-bit RGB; input: the set's LR files; layout: train/gt with train/lq in mine"
    )
    assert [pair.high_res.tolist() for pair in held_out.pairs] == [photo(40, 40, 90).tolist()]


def test_held_out_images_are_not_trained_on(photos):
    pool, held_out = load_pools(photos, None, [2], 8)
    assert [len(pair.high_res) for pair in held_out.pairs + pool.pairs] == list(range(72, 82))
    assert len(held_out) == 1


def test_the_digest_follows_the_pixels_alone(tmp_path):
    save_pair(tmp_path / "first")
    save_pair(tmp_path / "moved", "renamed.bmp")
    digests = [load_pool(tmp_path / name, [2], 8).digest for name in ("first", "moved")]
    assert digests[0] == digests[1]
    for folder, pixels in (("gt", photo(40, 40, 0)), ("lq", photo(40, 40, 0)[::2, ::2])):
        pixels[-1, -1, -1] ^= 1
        save(tmp_path / "first" / folder / "a.png", pixels)
        digests.append(load_pool(tmp_path / "first", [2], 8).digest)
    assert len(set(digests)) == 3
