"""Import logs: a map-only job on this machine, whose output remembers its format and sources."""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple

from mrcore import formats
from mrcore.engine import Run
from mrcore.errors import UsageError, printable
from mrcore.importer import Format
from mrcore.local import appending, execution
from mrcore.local.splits import FileSplit
from mrcore.registry import Entry, Registry
from mrcore.reporter import Reporter
from mrcore.result import Result
from mrcore.runner import output_directory
from mrcore.settings import Settings
from mrcore.stages.binding import Feed, bind_job
from mrcore.stages.declaration import Stage
from mrcore.storage import dataset, ledger
from mrcore.storage.dataset import DatasetSchema
from mrcore.storage.inputs import LocalStore, has_scheme
from mrcore.storage.survey import Request, survey
from mrcore.streaming.tally import Tally
from mrcore.wire import Write


class Import(NamedTuple):
    entry: Entry
    format: Format
    paths: Sequence[str]
    append: bool = False
    salvage: bool = False


def import_logs(
    task: Import, settings: Settings, reporter: Reporter, write: Write, registry: Registry
) -> Result:
    started = time.monotonic()
    outdir = output_directory(settings.outdir)
    remote = outdir is not None and (settings.engine == "hadoop" or has_scheme(outdir))
    if task.append and (outdir is None or remote):
        raise UsageError("--append adds to a local dataset; name it with -o DIR")
    run = Run((), [], {}, None, outdir, write, settings, reporter, task.paths)

    with formats.suggesting_others(registry), contextlib.redirect_stdout(sys.stderr):
        run = _planned(run, task)
        schema = DatasetSchema(run.plan[0].emits, formats.to_schema(task.entry, task.format))
        if outdir is None:
            tally = execution.Execution(run, None, salvage=task.salvage).perform(_splits(run))
        elif task.append:
            tally = appending.append(run, outdir, schema, task.salvage)
        elif remote:
            tally = _into_hadoop(run, outdir, schema, task.salvage)
        else:
            with execution.replacing(run, outdir) as staging:
                tally = _into(staging, run, schema, task.salvage)
    return Result(run.plan, tally, time.monotonic() - started, outdir)


def _planned(run: Run, task: Import) -> Run:
    earlier = appending.earlier_schema(run.outdir) if task.append and run.outdir else None
    requests = [Request(path, task.format) for path in task.paths]
    found = survey(requests, LocalStore(), raw_names=earlier.names if earlier else None)
    for source, file in found.files:
        if not found.feeds[source].layout.raw:
            raise UsageError(f"{os.path.dirname(file.path)} is a dataset already, not a log")
    layout = found.feeds[0].layout
    if layout.names and not earlier and not task.format.build().field_names(iter(())):
        # A first row that only looks like a header is then seen.
        run.reporter.say(f"fields: {printable(', '.join(layout.names), 400)}")
    return run._replace(plan=bind_job([Stage()], [Feed(layout)], 1), files=found.files)


def _splits(run: Run) -> list[FileSplit]:
    return [FileSplit.whole(source, file) for source, file in run.files]


def _into(directory: str, run: Run, schema: DatasetSchema, salvage: bool) -> Tally:
    importing = execution.Execution(run, directory, salvage=salvage, fingerprint=True)
    tally = importing.perform(_splits(run))
    ledger.write(directory, importing.fingerprints)
    dataset.seal(directory, schema)
    return tally


def _into_hadoop(run: Run, outdir: str, schema: DatasetSchema, salvage: bool) -> Tally:
    from mrcore.hadoop.filesystem import HadoopStore
    from mrcore.hadoop.output import Destination

    destination = Destination(HadoopStore.connect(run.settings), outdir, run.settings.force)
    with (
        destination.claimed([], run.local_inputs),
        tempfile.TemporaryDirectory(prefix="mr-") as scratch,
    ):
        os.mkdir(local := os.path.join(scratch, "dataset"))
        tally = _into(local, run, schema, salvage)
        run.reporter.say(f"uploading to {destination.uri}")
        destination.upload(local)
        destination.commit()
    return tally
