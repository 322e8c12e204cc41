"""Run a component or a job on records in memory."""

import contextlib
import io
import os
import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from mrcore.errors import MRError
from mrcore.model import wire
from mrcore.model.components import Mapper, Reducer, is_pure
from mrcore.model.declaration import instance_of
from mrcore.model.importer import Importer
from mrcore.run.job import Job, job_spec
from mrcore.run.result import Result
from mrcore.shipping.serializing import copy_of
from mrcore.storage.manifest import Manifest, part_name
from mrcore.testing.records import Records, tabulate

Files = Sequence[str | os.PathLike[str]]

_NO_LIMIT = 1 << 62


def run_mapper(
    mapper: Mapper | type[Mapper],
    records: Records,
    names: Sequence[str] | None = None,
    files: Files = (),
) -> Result:
    """Run a mapper alone. The output is in input order."""
    return run_job(Job(mapper=instance_of(Mapper, mapper), files=files), records, names)


def run_reducer(
    reducer: Reducer | type[Reducer],
    records: Records,
    names: Sequence[str] | None = None,
    files: Files = (),
) -> Result:
    """Sort and group the records, and run a reducer on them, and then its `final`."""
    return run_job(Job(reducer=instance_of(Reducer, reducer), files=files), records, names)


def run_importer(importer: Importer | type[Importer] | str, lines: Iterable[str | bytes]) -> Result:
    """Parse lines. Those refused are counted in `unparsable_lines`, and never fail the run."""
    return run_job(Job(format=importer), lines, max_bad=_NO_LIMIT)


def run_job(
    job: Job | type[Job], records: Records, names: Sequence[str] | None = None, **settings: Any
) -> Result:
    """Run a job on these records in place of its `indir`, leaving its `outdir` alone.

    The settings are those of `Job.run`. Without `workers` or `engine`, it runs in this process.
    If its first mapper is marked `@pure` and is not, this raises AssertionError.
    """
    job = job() if isinstance(job, type) else job
    first = job_spec(job).stages[0]
    names, lines = tabulate(records, names, first.mapper or first.reducer)
    result = _run(job, names, lines, settings)
    if first.mapper and is_pure(first.mapper.process):
        kept = {name: settings[name] for name in settings.keys() & {"format", "files", "tz"}}
        trial = partial(Job, format=job.format, files=job.files)
        with contextlib.suppress(MRError):  # Such as a format whose lines cannot be repeated.
            _check_pure(instance_of(Mapper, first.mapper), trial, names, lines, kept)
    return result


def _check_pure(mapper: Mapper, job: Any, names: Any, lines: list[bytes], settings: Any) -> None:
    """Raise AssertionError if a mapper gives something else without its `@pure` mark.

    Each record is given twice, with other neighbours.
    """
    unmarked = copy_of(mapper)
    unmarked.process = partial(_process, unmarked)  # type: ignore[method-assign]
    lines = lines + lines[::-1]
    settings = settings | {"max_bad": _NO_LIMIT}
    with contextlib.redirect_stderr(io.StringIO()):
        results = [_run(job(mapper=each), names, lines, settings) for each in (mapper, unmarked)]
    seen = [[*map(tuple, r.records), r.counters, f"{r.bad_records} bad"] for r in results]
    for marked, plain in zip_longest(*seen):
        if marked != plain:
            raise AssertionError(
                f"{type(mapper).__name__}.process is marked @pure, but depends on more than its"
                f" input's fields. On repeated records it gives {plain!r} without the mark, and"
                f" {marked!r} with it."
            )


def _process(mapper: Mapper, input: Any, output: Any) -> Any:
    """Call a mapper's `process`, from a function that has none of its marks."""
    return type(mapper).process(mapper, input, output)


def _run(job: Job, names: Any, lines: list[bytes], settings: dict[str, Any]) -> Result:
    """Write the lines to a temporary directory, and run the job on that."""
    defaults: dict[str, Any] = {"outdir": "-", "debug": not settings.keys() & {"workers", "engine"}}
    with tempfile.TemporaryDirectory(prefix="mr-records-") as directory:
        data = b"".join(lines)
        # A reader drops one BOM, which must not be the first record's own.
        guard = wire.BOM if names and data.startswith(wire.BOM) else b""
        Path(directory, part_name(0)).write_bytes(guard + data)
        if names:
            Manifest(names).seal(directory)
        return job.run(indir=directory, **defaults | settings)
