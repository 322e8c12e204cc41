"""`mr import`: a map-only job, whose output remembers its format and its logs."""

import contextlib
import glob
import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs

from mr_ingest.copying import CopyAll
from mr_ingest.dataset.compatibility import AFTER, storage_of, varying_options
from mr_ingest.dataset.revision import part_writer
from mr_ingest.logs.files import name_of
from mr_ingest.logs.ledger import Ledger, Log
from mr_ingest.logs.watching import WatchedSplit, fingerprints_in
from mrcore import Importer, Job, MRError, Result, UsageError, printable
from mrcore.cli import component_class, prepared, report, say
from mrcore.seams import Clock, Driver, Engine, Manifest, Run, Tally, to_schema
from mrcore.storage.external import ExternalFormat
from mrcore.storage.stores import scheme_of


class Request(NamedTuple):
    """Holds what `mr import` was asked to do."""

    importer: Importer
    paths: Sequence[str]
    source: str
    salvage: bool
    # Those of `Job.run`.
    settings: dict[str, Any]

    def prepared(
        self, importer: Importer, names: Sequence[str] = (), **more: Any
    ) -> contextlib.AbstractContextManager[tuple[Run, Engine]]:
        """Prepare the job that parses the logs. `names` fixes the fields."""
        mapper = CopyAll(with_hidden=bool(self.settings["outdir"]))
        job = Job(mapper=mapper, indir=self.paths, format=importer)
        return prepared(job, names, **{**self.settings, **more})


def is_for_cluster(paths: Sequence[str], outdir: str | None, engine: str | None) -> bool:
    """Tell whether the logs and the output lie where the engine's tasks reach, and not here."""
    scheme = component_class(engine or "local", "engine").scheme

    def is_in_reach(path: str) -> bool:
        own = scheme_of(path) or scheme
        if own == "file" or path == "-":
            return False
        return scheme == "file" or component_class(own, "store") is component_class(scheme, "store")

    if not engine or not all(map(is_in_reach, [*paths, outdir or "-"])):
        return False
    return not any(os.path.lexists(path) or glob.glob(path, recursive=True) for path in paths)


def resolve_output(settings: dict[str, Any], append: bool) -> dict[str, Any]:
    """Return the settings less the engine, which only says where an output with no scheme lies."""
    settings = dict(settings)
    engine = component_class(settings.pop("engine") or "local", "engine")
    scheme = engine.scheme
    settings |= dict.fromkeys(attrs.fields_dict(engine))  # Its options go with it.
    outdir = None if settings["outdir"] == "-" else settings["outdir"]
    if scheme != "file" and outdir:
        outdir = component_class(scheme, "store")(settings["hadoop_options"]).qualify(outdir)
    return {**settings, "outdir": outdir}


def import_logs(request: Request) -> Result:
    """Parse the logs into a new dataset, or to stdout."""
    with request.prepared(request.importer) as (run, engine):
        manifest = manifest_of(run, announces=True)
        if run.outdir:
            tally = _write_dataset(request, run, engine, manifest)
        else:
            tally = _print(request, run, engine)
    return reported(run, tally)


def _print(request: Request, run: Run, engine: Engine) -> Tally:
    if run.settings.parts or run.settings.partition_by:
        run.reporter.warn("--parts and --partition-by have no effect on stdout; use -o DIR")
    with run.transaction() as transaction:
        driver = Driver(run, engine, transaction)
        driver.run_steps([WatchedSplit.of(split, salvage=request.salvage) for split in run.splits])
    return driver.tally


def _write_dataset(request: Request, run: Run, engine: Engine, manifest: Manifest) -> Tally:
    encoding, partition_by = storage_of(run, None)
    writer = part_writer(run, manifest, encoding, partition_by)
    with run.transaction() as transaction:
        splits = [
            WatchedSplit.of(split, salvage=request.salvage, number=n)
            for n, split in enumerate(run.splits)
        ]
        driver = Driver(run, engine, transaction)
        manifest = driver.write_dataset(splits, writer)

        format = run.plan[0].mappers[0].layout.format
        assert format is not None
        options = varying_options(format.build())
        logs = [
            Log(fingerprint, request.source, [name_of(splits[number], label)], options)
            for number, label, fingerprint in fingerprints_in(driver.tally)
        ]
        taken = Ledger(logs, parts=encoding).with_objects(request.source, run.splits)
        taken.write(transaction.directory, sum(part.records or 0 for part in manifest.parts or ()))
        manifest.seal(transaction.directory)
        transaction.commit()
    return driver.tally


def reported(run: Run, tally: Tally) -> Result:
    """Print the warnings and totals of an import, and return its result."""
    result = Result(run.plan, tally, time.monotonic() - run.started, run.outdir)
    left_out = result.records_in - result.records_out - result.bad_records
    if run.outdir and run.conditions and left_out:
        run.reporter.note(
            f"records outside the time range were left out ({left_out:,}). Their lines count as"
            " taken, so no --append will add them."
        )
    report(result)
    return result


def manifest_of(run: Run, announces: bool) -> Manifest:
    """Return the manifest of an import, with no parts. If it `announces`, print the fields."""
    (step,) = run.plan
    for split in run.splits:
        if isinstance(step.mappers[split.source].layout.parts, ExternalFormat):
            raise UsageError(
                f"{split.label} is a table already, not a log; the other commands read it as it is"
            )
        if not step.mappers[split.source].layout.format:
            raise UsageError(f"{os.path.dirname(split.file.path)} is a dataset already, not a log")
    layout = step.mappers[0].layout
    assert layout.format is not None
    if len(step.mappers) > 1:
        first_files = {split.source: split.label for split in reversed(run.splits)}
        formats = (
            f"{printable(first_files[source])} is {bound.layout.format}"
            for source, bound in enumerate(step.mappers)
        )
        raise MRError(
            f"the files are in different formats: {', and '.join(formats)}. A dataset has one, so"
            " import them apart, or name one format in place of auto."
        )
    if layout.names and announces and not layout.format.build().field_names(iter(())):
        # A first row that only looks like a header is then seen.
        say(f"fields: {printable(', '.join(layout.names), 400)}")
    schema = to_schema(layout.format, run.registry)
    if schema["options"].get(AFTER) == 0:
        del schema["options"][AFTER]
    if sparse := run.sources[0].sparse_fields():
        schema["sparse"] = sparse
    manifest = Manifest(step.emits, schema)
    if layout.names:
        # It refuses a wrong --time-field, before any work.
        Clock(run, Manifest(layout.columns, schema))
    return manifest
