"""How much memory a fit may take."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

OWN_GROUPS, ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
OWN_PAGES = Path("/proc/self/statm")


def available_memory() -> float:
    """In bytes: the least of the machine's, its container's limit, and what is left of this process's address space."""
    return min(_machine_memory(), _free_address_space())


def _free_address_space() -> float:
    """Under a limit such as `ulimit -v` or a batch system sets. Libraries have taken a good part of it already."""
    try:
        import resource
    except ImportError:  # Windows
        return np.inf
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return np.inf
    with suppress(OSError):
        limit -= int(OWN_PAGES.read_text().split()[0]) * resource.getpagesize()
    return max(limit, 0)


def _machine_memory() -> float:
    """Infinite where neither the machine's nor a container's is known."""
    limits = [np.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limit for limit in limits if limit > 0)


def _limit_files() -> Iterator[Path]:
    """Of this process's control group and each one above it, as any of them may set the limit. Both versions count."""
    lines = ["0::/", "1:memory:/"]
    with suppress(OSError):
        lines += OWN_GROUPS.read_text().splitlines()
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers or "memory" in controllers.split(","):
            root, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            own = Path(group.lstrip("/"))
            yield from (ALL_GROUPS / root / folder / name for folder in (own, *own.parents))
