"""How much memory a fit may take."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

OWN_GROUPS = Path("/proc/self/cgroup")
"""Linux lists this process's control groups in this file."""
ALL_GROUPS = Path("/sys/fs/cgroup")
"""Linux keeps the settings of every control group under this folder."""
OWN_PAGES = Path("/proc/self/statm")
"""This file opens with the size of this process's address space, in pages."""


def available_memory() -> float:
    """Return, in bytes, the least of the machine's memory, its container's, and the free address space."""
    return min(_machine_memory(), _free_address_space())


def _free_address_space() -> float:
    """Return what is left under a limit such as `ulimit -v` sets. Libraries have taken a good part already."""
    try:
        import resource
    except ImportError:  # Windows
        return np.inf
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return np.inf
    with suppress(OSError):
        n_pages = int(OWN_PAGES.read_text().split()[0])
        limit -= n_pages * resource.getpagesize()
    return max(limit, 0)


def _machine_memory() -> float:
    """Return the lesser of the machine's memory and a container's limit, or infinity if neither is known."""
    limits = [np.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limit for limit in limits if limit > 0)


def _limit_files() -> Iterator[Path]:
    """Yield the files that may limit this process's control group or one above it, in both versions of cgroups."""
    lines = ["0::/", "1:memory:/"]
    with suppress(OSError):
        lines += OWN_GROUPS.read_text().splitlines()
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2
            root = ALL_GROUPS
            name = "memory.max"
        elif "memory" in controllers.split(","):
            root = ALL_GROUPS / "memory"
            name = "memory.limit_in_bytes"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            yield root / folder / name
