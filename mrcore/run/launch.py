"""From a job and its settings to a result."""

import contextlib
import errno
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from mrcore.errors import MRError, UsageError, unknown
from mrcore.model import wire
from mrcore.model.declaration import JobSpec
from mrcore.model.wire import Write
from mrcore.registry.loading import Registry
from mrcore.reporter import Reporter, printing_to_stderr
from mrcore.run import formats
from mrcore.run.driver import check_table, drive
from mrcore.run.engine import Engine
from mrcore.run.planner import Run
from mrcore.run.result import Result
from mrcore.run.settings import CORE_SETTINGS, Settings, plugin_settings, settings_of
from mrcore.shipping import jobfile
from mrcore.storage.listing import list_splits, read_records
from mrcore.storage.stores import scheme_of
from mrcore.streaming.tally import Tally

# A result reads output up to this size at once, so that a later run cannot change its records.
_LARGEST_KEPT_OUTPUT = 8 << 20
# The suffixes of single files, each with the form of `--as` that writes such a file.
_FILE_SUFFIXES = {"csv": "csv", "json": "jsonl", "jsonl": "jsonl", "parquet": "parquet"}


def launch(
    job: JobSpec,
    settings: Settings,
    reporter: Reporter,
    write: Write | None,
    registry: Registry | None = None,
) -> Result:
    """Run a job, or with --dry-run describe it.

    With no output directory, the records go to `write`. If that is None, they stay in the result.
    """
    kept: list[bytes] = []
    run, engine = prepare(job, settings, reporter, write or kept.append, registry)
    if settings.dry_run:
        return _describe(run, engine, write)
    with explaining(run):
        engine.check(run)
        tally = drive(run, engine)
    seconds = time.monotonic() - run.started
    read: Callable[[], Iterable[bytes]] = kept.copy
    if run.outdir and not write and settings.replace_partitions:
        read = partial(_written_records, run, run.outdir)
    elif run.outdir and not write:
        store = run.store(run.outdir)
        parts = list_splits(store, store.qualify(run.outdir), reporter.warn)
        read = partial(read_records, parts, run.registry.part_format)
        if store.seekable and sum(part.size for part in parts) <= _LARGEST_KEPT_OUTPUT:
            read = list(read()).copy
    return Result(run.plan, tally, seconds, run.outdir, read)


def _written_records(run: Run, outdir: str) -> Iterator[bytes]:
    """Read the partitions that a run wrote, and none of those that it kept."""
    store = run.store(outdir)
    parts = list_splits(store, store.qualify(outdir), run.reporter.warn)
    own = [split for split in parts if split.part and split.part.keys in run.written_partitions]
    return read_records(own, run.registry.part_format)


def _describe(run: Run, engine: Engine, write: Write | None) -> Result:
    """Print the plan of a run, and return a result with no records."""
    with explaining(run):
        engine.check(run)
        text = "".join(f"{line}\n" for line in engine.describe(run))
        if engine.scheme == "file":
            check_table(run)
    if write:
        write(wire.encode(text))
    else:
        print(text, end="")
    # Binding reads the input, which a dry run on a cluster must not need.
    plan = run.plan if engine.scheme == "file" else ()
    return Result(plan, Tally(), time.monotonic() - run.started, run.outdir)


def prepare(
    job: JobSpec, settings: Settings, reporter: Reporter, write: Write, registry: Registry | None
) -> tuple[Run, Engine]:
    """Check the settings, and return a run that has not started and the engine for it."""
    jobfile.refuse_run_on_import()
    registry = registry or Registry(reporter.say)
    engine = make_engine(settings.engine, settings, registry)
    _check_options(settings, engine, registry, reporter)
    with printing_to_stderr():
        run = Run(job, settings, reporter, registry, write, engine.scheme)
    remote = any(scheme_of(path) not in (None, "file") for path in (*run.paths, run.outdir or ""))
    if settings.properties and not (engine.takes_properties or remote):
        reporter.warn(f"-D has no effect on the engine {engine.name}")
    if run.outdir and (scheme_of(run.outdir) or engine.scheme) == "file":
        _check_output_name(run.outdir, settings.parts or job.parts, reporter)
    return run, engine


def _check_output_name(outdir: str, parts: str | None, reporter: Reporter) -> None:
    """Warn of a new local output whose name suggests that one file was wanted."""
    suffix = os.path.splitext(outdir)[1][1:].lower()
    if suffix in _FILE_SUFFIXES and suffix != parts and not os.path.exists(outdir):
        reporter.warn(
            f"{outdir} will be a dataset, which is a directory, and not one file. To export it,"
            f" run `mr show {outdir} --as {_FILE_SUFFIXES[suffix]} > FILE`"
        )


def make_engine(name: str, settings: Settings, registry: Registry) -> Engine:
    kind: type[Engine] = registry.find(name, "engine").component
    return settings.configured(kind)


def _check_options(
    settings: Settings, engine: Engine, registry: Registry, reporter: Reporter
) -> None:
    """Refuse a setting that nothing declares, and warn of one that is another engine's."""
    others = settings.options.keys() - {setting.name for setting in settings_of(type(engine))}
    if not others:
        return
    declared = plugin_settings(registry)
    for name in sorted(others):
        matching = [each for each in declared if each.setting.name == name]
        if not matching:
            known = [*CORE_SETTINGS, *(each.setting.name for each in declared)]
            raise UsageError(unknown("setting", name, known))
        if all(each.kind == "engine" for each in matching):
            engines = " or ".join(each.owner for each in matching)
            reporter.warn(f"{matching[0].setting.flag} has no effect without --engine {engines}")


@contextlib.contextmanager
def explaining(run: Run) -> Iterator[None]:
    """Keep stdout clean during work on a run, and add advice to the errors of that work."""
    try:
        with formats.suggesting_others(run.registry), printing_to_stderr():
            yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        places = {f"TMPDIR ({tempfile.gettempdir()})": tempfile.gettempdir()}
        if run.outdir and run.store(run.outdir).name == "file":
            parent = run.store(run.outdir).qualify(f"{run.outdir}/..")
            places[f"the output ({parent})"] = parent
        free = [f"{name} has {shutil.disk_usage(p).free >> 20:,} MB" for name, p in places.items()]
        where = "" if run.outdir else " Or it is the disk that stdout goes to."
        raise MRError(
            f"a disk is full. With this run's files removed, {' and '.join(free)} free.{where}"
        ) from None
