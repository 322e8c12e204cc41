"""How to run a job: the options of `mr run`, which are also the arguments of `Job.run`."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from mrcore.errors import UsageError
from mrcore.model.declaration import check_count, check_options

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


class Settings(NamedTuple):
    # These replace the job's own, but `files` and `properties` add to them.
    indir: Any = None
    outdir: str | os.PathLike[str] | None = None
    format: Any = None
    reducers: int | None = None
    files: Any = None
    # Those of -D, for whichever engine or store has a use for them.
    properties: Mapping[str, object] = {}

    engine: str = "local"
    encoding: str | None = None
    # Whether to find the format out, if the job needs a field that plain TSV lacks.
    detect: bool = False
    where: Any = ()
    since: Any = None
    until: Any = None
    tz: str | None = None
    parts: str | None = None
    partition_by: str | None = None
    workers: int | None = None
    memory: int | str = "512M"
    max_bad: int | None = None
    force: bool = False
    dry_run: bool = False
    limit: int | None = None
    debug: bool = False
    keep_stages: bool = False

    # All others: the options of engines, and those that derived fields need.
    options: Mapping[str, Any] = {}

    @classmethod
    def checked(cls, **given: Any) -> "Settings":
        given.setdefault("properties", given.pop("hadoop_options", None))
        given = {name: value for name, value in given.items() if value is not None}
        others = {name: given.pop(name) for name in list(given) if name not in cls._fields[:-1]}
        settings = cls(
            **given, options={name: v for name, v in others.items() if v not in ((), [])}
        )
        for name, least in (("reducers", 1), ("workers", 1), ("max_bad", 0), ("limit", 1)):
            if getattr(settings, name) is not None:
                check_count(name, getattr(settings, name), least)
        check_options(settings.properties)
        if settings.engine != "local" and (settings.debug or settings.limit):
            raise UsageError("--debug and --limit are local trials; leave out --engine")
        if settings.memory_bytes < 1024:
            raise UsageError(f"--memory {settings.memory} is too little; write a size such as 512M")
        return settings

    def option(self, name: str) -> str | None:
        """The value of a derived field's `Option`: as given, or from the environment."""
        value = self.tz if name == "tz" else self.options.get(name)
        return str(value or os.environ.get(f"MR_{name.upper()}") or "") or None

    @property
    def memory_bytes(self) -> int:
        size = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([KMGT]?)(?:I?B)?", str(self.memory).upper())
        if not size:
            raise UsageError(f"--memory takes a size such as 512M or 2G, not {self.memory!r}")
        return int(float(size[1]) * _UNITS[size[2]])
