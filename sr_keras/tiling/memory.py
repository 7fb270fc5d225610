"""The memory budget: as the user states it, or from what the machine and the container have free."""

import re
from collections.abc import Iterator
from pathlib import Path

from sr_keras.errors import UsageError

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def parse_size(size: int | str) -> int:
    """Bytes, from a number or a size such as "4G"."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", str(size).strip().upper())
    if not match or not float(match[1]):
        raise UsageError(f"`max_memory` must be a size such as 4G or 512M, got {size!r}.")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def budget(size: int | str | None) -> int:
    """Bytes. By default, half of the memory that is free."""
    if size is not None:
        return parse_size(size)
    import psutil

    return max(min([psutil.virtual_memory().available, *_free_in_cgroups()]), 0) // 2


def _free_in_cgroups() -> Iterator[int]:
    """What is left under the limit of this process's control group, and of each group above it."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            root, limit_name, used_name = CGROUPS, "memory.max", "anon"
        elif "memory" in controllers.split(","):
            root, limit_name, used_name = CGROUPS / "memory", "memory.limit_in_bytes", "total_rss"
        else:
            continue
        # In a container, the root is often the group itself, and the path below it does not exist.
        own = Path(path.lstrip("/"))
        for group in (root / part for part in (own, *own.parents)):
            limit = group / limit_name
            if limit.exists() and (text := limit.read_text().strip()) != "max":
                # Cached files count as used too, but the system frees those when it must.
                used = re.search(rf"^{used_name} (\d+)", (group / "memory.stat").read_text(), re.MULTILINE)
                yield int(text) - (int(used[1]) if used else 0)
