"""How to run a job: the options of `mr run`, which are also the arguments of `Job.run`."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mrcore.errors import UsageError, unknown

ENGINES = ("local", "hadoop")
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


class Settings(NamedTuple):
    # These replace the job's own, but `files` and `hadoop_options` add to them.
    indir: Any = None
    outdir: str | os.PathLike[str] | None = None
    format: Any = None
    reducers: int | None = None
    files: Any = None
    hadoop_options: Mapping[str, object] = {}

    engine: str = "local"
    encoding: str | None = None
    workers: int | None = None
    memory: int | str = "512M"
    max_bad: int | None = None
    force: bool = False
    dry_run: bool = False
    limit: int | None = None
    debug: bool = False
    keep_stages: bool = False

    streaming_jar: str | os.PathLike[str] | None = None
    python: str | None = None
    include: Sequence[str] = ()
    archive: str | os.PathLike[str] | None = None

    @classmethod
    def checked(cls, **given: Any) -> "Settings":
        for name in given.keys() - set(cls._fields):
            raise UsageError(unknown("setting", name, cls._fields))
        settings = cls(**{name: value for name, value in given.items() if value is not None})
        if settings.engine not in ENGINES:
            raise UsageError(unknown("engine", settings.engine, ENGINES))
        for name, least in (("reducers", 1), ("workers", 1), ("max_bad", 0), ("limit", 1)):
            if getattr(settings, name) is not None:
                check_count(name, getattr(settings, name), least)
        check_options(settings.hadoop_options)
        if settings.engine != "local" and (settings.debug or settings.limit):
            raise UsageError("--debug and --limit are local trials; leave out --engine")
        if settings.memory_bytes < 1024:
            raise UsageError(f"--memory {settings.memory} is too little; write a size such as 512M")
        return settings

    @property
    def memory_bytes(self) -> int:
        size = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([KMGT]?)(?:I?B)?", str(self.memory).upper())
        if not size:
            raise UsageError(f"--memory takes a size such as 512M or 2G, not {self.memory!r}")
        return int(float(size[1]) * _UNITS[size[2]])

    @property
    def worker_count(self) -> int:
        return 1 if self.debug or self.limit else self.workers or usable_cpus()


def check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}")


def check_options(options: object) -> None:
    if not isinstance(options, Mapping):
        raise UsageError(f"hadoop_options must be a dict from property to value, not {options!r}")


def usable_cpus() -> int:
    """The CPUs that this process may use: its affinity, within its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        with open("/sys/fs/cgroup/cpu.max") as file:
            quota, period = map(int, file.read().split())
    except (OSError, ValueError):
        return count or 1
    return max(1, min(count or 1, -(-quota // period)))
