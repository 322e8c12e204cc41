"""The resident memory of a process and all its descendants, from Linux's /proc."""

import os
import subprocess
import time
from typing import NamedTuple

SAMPLE_SECONDS = 0.005


class _Status(NamedTuple):
    parent: int
    virtual: int
    resident: int
    most_resident: int


def watch_peak(process: "subprocess.Popen[bytes]") -> int:
    """Wait for the process, and return the highest sum of resident bytes in its tree.

    A page that several processes share counts for each of them, so the sum errs on the high side.
    """
    peak = 0
    strangers: set[int] = set()
    while process.poll() is None:
        tree = _tree(process.pid, strangers)
        total = sum(each.resident for each in tree.values() if not _is_unborn(each, tree))
        # The kernel's high-water marks catch a spike that fell between two samples.
        peak = max([peak, total, *(each.most_resident for each in tree.values())])
        time.sleep(SAMPLE_SECONDS)
    return peak


def _tree(root: int, strangers: set[int]) -> dict[int, _Status]:
    """Follow parent links, because workers leave the root's process group and session."""
    alive = {int(name) for name in os.listdir("/proc") if name.isdigit()}
    strangers &= alive  # ids are reused
    candidates = {pid: status for pid in alive - strangers if (status := _status(pid))}
    tree: dict[int, _Status] = {}
    generation = {root} & candidates.keys()
    while generation:
        tree.update((pid, candidates.pop(pid)) for pid in generation)
        generation = {pid for pid, status in candidates.items() if status.parent in generation}
    strangers.update(candidates)
    return tree


def _is_unborn(status: _Status, tree: dict[int, _Status]) -> bool:
    """Between vfork and exec, a child shows its parent's memory as its own."""
    parent = tree.get(status.parent)
    return parent is not None and parent[1:] == status[1:]


def _status(pid: int) -> _Status | None:
    try:
        with open(f"/proc/{pid}/status", "rb") as file:
            values = dict(line.split(b":", 1) for line in file)
    except OSError:
        return None  # it has just ended
    # Zombies and kernel threads have no memory lines.
    sizes = (int(values.get(name, b"0").split()[0]) for name in (b"VmSize", b"VmRSS", b"VmHWM"))
    return _Status(int(values[b"PPid"]), *(kilobytes * 1024 for kilobytes in sizes))
