"""Run a job: survey its input, bind it, and hand it to an engine."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from mrcore import formats
from mrcore.engine import Run
from mrcore.errors import MRError, UsageError
from mrcore.local import execution
from mrcore.registry import Registry
from mrcore.reporter import Reporter
from mrcore.result import Result
from mrcore.settings import Settings
from mrcore.stages import jobfile
from mrcore.stages.binding import bind_job
from mrcore.stages.declaration import Input, Outline, as_path, as_paths, as_tuple
from mrcore.storage.inputs import LocalStore, Store, has_scheme
from mrcore.storage.survey import Request, survey
from mrcore.streaming.tally import Tally
from mrcore.wire import Write

# A result reads output up to this size at once, so that a later run cannot change its records.
_LARGEST_KEPT_OUTPUT = 8 << 20


def run_job(
    job: Outline,
    settings: Settings,
    reporter: Reporter,
    write: Write | None,
    registry: Registry | None = None,
) -> Result:
    """With no output directory, the records go to `write`, or with None stay in the result."""
    jobfile.refuse_run_on_import()
    started = time.monotonic()
    registry = registry or Registry(reporter.say)
    settings = settings._replace(
        reducers=settings.reducers or job.reducers,
        hadoop_options={**job.hadoop_options, **settings.hadoop_options},
    )
    requests = _requests(job, settings, registry)
    outdir = None if settings.limit else output_directory(settings.outdir, job.outdir)
    kept: list[bytes] = []
    side_files = _side_files([*job.files, *as_paths("files", settings.files)])
    paths = [request.path for request in requests]
    run = Run((), [], side_files, job.file, outdir, write or kept.append, settings, reporter, paths)

    store: Store
    perform: Callable[[Run], Tally]
    if settings.engine == "hadoop":
        from mrcore.hadoop import submission

        if settings.dry_run:
            submission.show_commands(run, job.stages, requests)
            return _finished(run, Tally(), started, kept, write)
        store = cluster = submission.connect(run, requests)
        perform = partial(submission.run_job, store=cluster)
    else:
        if outdir and has_scheme(outdir):
            raise UsageError(f"{outdir} is not a local path; to write there, use --engine hadoop")
        store = LocalStore()
        perform = execution.show_plan if settings.dry_run else execution.run_job

    # What user code prints must not mix with the records.
    with formats.suggesting_others(registry), contextlib.redirect_stdout(sys.stderr):
        find_format = partial(formats.from_schema, registry, reporter.say)
        tagged = getattr(job.stages[0].reducer, "tagged", False)
        found = survey(requests, store, find_format, separate=tagged)
        for warning in [*found.warnings, *formats.forgotten(found.bare_lines, registry)]:
            reporter.say(f"warning: {warning}")
        plan = bind_job(job.stages, found.feeds, settings.reducers or 1)
        run = run._replace(plan=plan, files=found.files)
        tally = perform(run)
    if write or not outdir or settings.dry_run:
        return _finished(run, tally, started, kept, write)
    return Result(plan, tally, time.monotonic() - started, outdir, _output_reader(outdir, store))


def _finished(
    run: Run, tally: Tally, started: float, kept: list[bytes], write: Write | None
) -> Result:
    if run.settings.dry_run and not write:
        print(os.fsdecode(b"".join(kept)), end="")
        kept.clear()
    return Result(run.plan, tally, time.monotonic() - started, run.outdir, lambda: kept)


def _output_reader(outdir: str, store: Store) -> Callable[[], Iterable[bytes]]:
    if not isinstance(store, LocalStore):
        return lambda: store.read(store.find(outdir))
    parts = store.find(os.path.abspath(outdir))
    if sum(part.size for part in parts) > _LARGEST_KEPT_OUTPUT:
        return partial(store.read, parts)
    return list(store.read(parts)).copy


def output_directory(*choices: str | os.PathLike[str] | None) -> str | None:
    outdir = next((as_path("outdir", choice) for choice in choices if choice is not None), "-")
    if not outdir:
        raise UsageError("the output directory is an empty text; name one, or - for stdout")
    return None if outdir == "-" else outdir


def _requests(job: Outline, settings: Settings, registry: Registry) -> list[Request]:
    declared = as_tuple(job.indir if settings.indir is None else settings.indir)
    if not declared:
        raise UsageError("the job has no input; set its `indir`, or use -i PATH")
    inputs = [entry if isinstance(entry, Input) else Input(entry) for entry in declared]
    own = as_tuple(job.indir)
    if as_tuple(settings.indir) and any(isinstance(e, Input) and any(e[1:]) for e in own):
        inputs = _with_new_paths(own, inputs)

    requests = []
    for entry in inputs:
        named = entry.format or settings.format or job.format
        if settings.encoding and not named:
            raise UsageError("--encoding is for raw logs, and needs --format")
        format = formats.resolve(named, settings.encoding, registry) if named else None
        requests.append(Request(as_path("an input", entry.path), format, entry.mapper))
    return requests


def _with_new_paths(own: Sequence[object], given: list[Input]) -> list[Input]:
    """`-i` must not strip a job's inputs of their formats and mappers."""
    if any(any(entry[1:]) for entry in given):
        return given
    if len(own) == 1:
        own = [own[0]] * len(given)
    if len(own) != len(given):
        raise UsageError(
            f"the job has {len(own)} inputs with a format or mapper of their own;"
            " give -i once for each, in their order"
        )
    return [
        old._replace(path=new.path) if isinstance(old, Input) else new
        for old, new in zip(own, given, strict=True)
    ]


def _side_files(paths: Sequence[str]) -> dict[str, str]:
    """A side file goes by its path as listed, and by its base name where that is unique."""
    for path in paths:
        if not os.path.isfile(path):
            raise MRError(f"there is no side file {path} (in {os.getcwd()})")
    names = [os.path.basename(path) for path in dict.fromkeys(paths)]
    short = {os.path.basename(p): p for p in paths if names.count(os.path.basename(p)) == 1}
    return {name: os.path.abspath(path) for name, path in (short | {p: p for p in paths}).items()}
