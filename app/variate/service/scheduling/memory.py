"""How much memory the requests of one process may hold."""

import re
from pathlib import Path

import psutil

from variate.numerics.jit.loops import MOST_LOOP_BYTES
from variate.service.settings import Settings

# What a process needs apart from its requests: its code, the temporaries of running tiles, and
# the compiled loops.
PROCESS_BYTES = 224 * 2**20 + MOST_LOOP_BYTES
# The part of that which a process has not yet taken when it starts to serve.
_GROWTH_BYTES = 32 * 2**20 + MOST_LOOP_BYTES
_LEAST_BUDGET = 32 * 2**20
_USABLE_SHARE = 0.8
# For cgroups 2 and 1: the controllers as /proc names them, and the file that has the limit.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
_INHERITED_LIMIT = re.compile(r"^hierarchical_memory_limit (\d+)$", re.MULTILINE)


def memory_budget(settings: Settings) -> int:
    if settings.memory_bytes:
        return settings.memory_bytes // settings.workers
    share = int(_USABLE_SHARE * memory_limit()) // settings.workers
    return max(share - PROCESS_BYTES, _LEAST_BUDGET)


def process_bytes() -> int:
    """What this process may take apart from requests. CUDA or a user's own code can add to it."""
    return max(PROCESS_BYTES, int(psutil.Process().memory_info().rss) + _GROWTH_BYTES)


def memory_limit(root: Path = Path("/")) -> int:
    """The machine's memory, or the least limit of this process's cgroup and those above it."""
    limits = [psutil.virtual_memory().total]
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controller, name = line.split(":", 2)
        if controller in _LIMIT_FILES:
            group, mount = Path(name.lstrip("/")), root / "sys/fs/cgroup" / controller
            texts = (_text(mount / at / _LIMIT_FILES[controller]) for at in (group, *group.parents))
            limits += [int(text) for text in texts if text.isdecimal()]
            # Under cgroups 1, this also has the limits of parents that the container cannot see.
            for at in (group, *group.parents):
                limits += map(int, _INHERITED_LIMIT.findall(_text(mount / at / "memory.stat")))
    return min(limits)


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
