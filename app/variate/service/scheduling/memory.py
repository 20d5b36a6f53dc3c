"""How much memory the requests of one process may hold."""

from pathlib import Path

import psutil

from variate.service.settings import Settings

# What a process needs apart from its requests: its code, and the temporaries of running tiles.
PROCESS_BYTES = 256 * 2**20
_LEAST_BUDGET = 32 * 2**20
_USABLE_SHARE = 0.8
# For cgroups 2 and 1: the controllers as /proc names them, and the file that has the limit.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def memory_budget(settings: Settings) -> int:
    if settings.memory_bytes:
        return settings.memory_bytes // settings.workers
    share = int(_USABLE_SHARE * memory_limit()) // settings.workers
    return max(share - PROCESS_BYTES, _LEAST_BUDGET)


def memory_limit(root: Path = Path("/")) -> int:
    """The machine's memory, or the least limit of this process's cgroup and those above it."""
    limits = [psutil.virtual_memory().total]
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controller, name = line.split(":", 2)
        if controller in _LIMIT_FILES:
            group, mount = Path(name.lstrip("/")), root / "sys/fs/cgroup" / controller
            texts = (_text(mount / at / _LIMIT_FILES[controller]) for at in (group, *group.parents))
            limits += [int(text) for text in texts if text.isdecimal()]
    return min(limits)


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
