"""The memory budget, and the scratch disk."""

import errno
import io
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import MOBILE, gap, photo, save, tiled

import sr_keras
from sr_keras import UsageError
from sr_keras.tiling import allowance, memory, store


def test_budgets_are_read_as_people_write_them():
    assert [memory.budget(size) for size in ("4G", "1.5 GiB", "512mb", 1000)] == [2**32, 3 * 2**29, 2**29, 1000]
    for size in ("lots", "0", "-1G"):
        with pytest.raises(UsageError):
            memory.budget(size)


V2 = {"memory.max": "3000", "memory.stat": "anon 1000\nfile 900\n"}
V1 = {"memory.limit_in_bytes": "3000", "memory.stat": "cache 900\nrss 5\ntotal_rss 1000\n"}


@pytest.mark.parametrize(
    ("own", "groups"),
    [
        ("0::/", {"": V2}),
        ("0::/pod/job", {"pod": V2, "pod/job": V2 | {"memory.max": "max"}}),
        ("0::/pod/job", {"pod": V2 | {"memory.max": "9000"}, "pod/job": V2}),
        ("5:cpu:/\n4:memory:/slurm/job\n0::/", {"memory/slurm": V1}),
        ("4:hugetlb,memory:/docker/id", {"memory": V1}),
    ],
    ids=["v2", "v2, limited above", "v2, nested", "v1", "v1 in a container"],
)
def test_the_default_budget_is_half_of_what_the_cgroup_has_free(tmp_path, monkeypatch, own, groups):
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (tmp_path / group / name).write_text(text)
    (tmp_path / "own").write_text(own)
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    assert memory.budget(None) == 1000


def test_arrays_on_disk_give_the_same_picture(monkeypatch):
    image = np.dstack([photo(150, 40), photo(150, 40)[..., 0] // 128 * 255]).astype(np.uint16) * 9
    expected = sr_keras.upscale(image, MOBILE)
    monkeypatch.setattr(allowance, "_ALWAYS_IN_MEMORY", 0)
    large = sr_keras.upscale(image, MOBILE, max_memory="1K")
    assert not large.flags.owndata
    assert gap(large, expected) <= 1


def test_room_on_disk_is_checked_first(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=200_000))
    monkeypatch.setattr(store.Store, "put", lambda *_: pytest.fail("spilled without room"))
    with pytest.raises(OSError, match="scratch space"):
        tiled(photo(90, 90), MOBILE)


class FullDisk(io.BytesIO):
    def write(self, data):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("user", [allowance, store])
def test_a_scratch_disk_that_fills_gets_a_message_and_the_next_file_is_tried(cli, tmp_path, monkeypatch, user):
    save(tmp_path / "in" / "a.png", photo(90, 90))
    save(tmp_path / "in" / "b.png", photo(4, 4))
    monkeypatch.setattr(allowance, "_ALWAYS_IN_MEMORY", 10_000)
    monkeypatch.setattr(user, "scratch_file", lambda size: FullDisk())
    status, _, errors = cli("upscale", tmp_path / "in", "-o", tmp_path / "out", "--model", MOBILE, "--max-memory", "1K")
    assert status == 1
    assert "a.png: Scratch space in" in errors
    assert [path.name for path in (tmp_path / "out").iterdir()] == [f"b_{MOBILE}.png"]
