"""`mr import`: a map-only job on this machine, whose output remembers its format and its logs."""

from mr_ingest.dataset.compatibility import varying_options
from mr_ingest.logs.ledger import Ledger, Log
from mr_ingest.logs.watching import WatchedSplit, logs_of
from mr_ingest.request import Request, manifest_of
from mr_ingest.time_index import indexed
from mrcore.cli import component_class
from mrcore.seams import Clock, Driver, Engine, Finisher, Run, Tally


def import_logs(request: Request, append: bool) -> None:
    settings = request.settings
    # The logs are read here. An engine only says where an output with no scheme leads.
    scheme = component_class(settings.pop("engine") or "local", "engine").scheme
    outdir = None if settings["outdir"] == "-" else settings["outdir"]
    if outdir and scheme != "file" and append:
        outdir = None
    elif outdir and scheme != "file":
        outdir = component_class(scheme, "store")(settings["hadoop_options"]).qualify(outdir)
    settings["outdir"] = outdir
    if append:
        from mr_ingest import appending

        appending.append(request)
        return
    with request.prepared(request.importer) as (run, engine):
        tally = (_replace if outdir else _print)(request, run, engine)
    request.report(run, tally)


def _print(request: Request, run: Run, engine: Engine) -> Tally:
    manifest_of(run, announces=True)
    if run.settings.parts or run.settings.partition_by:
        run.reporter.warn("--parts and --partition-by have no effect on stdout; use -o DIR")
    with run.transaction() as transaction:
        driver = Driver(run, engine, transaction)
        driver.run_steps([WatchedSplit.of(split, salvage=request.salvage) for split in run.splits])
    return driver.tally


def _replace(request: Request, run: Run, engine: Engine) -> Tally:
    manifest, encoding = manifest_of(run, announces=True), run.settings.parts or "tsv"
    finisher = Finisher(run, manifest, encoding, run.settings.partition_by)
    # Tasks can find the times of the parts on their way, unless they leave records out.
    is_final = not (finisher.is_needed or run.conditions)
    clock = Clock(run, manifest) if is_final and run.plan[0].mappers[0].layout.names else None
    with run.transaction() as transaction:
        directory, notes = transaction.directory, transaction.scratch
        splits = [
            WatchedSplit.of(split, salvage=request.salvage, number=n, folder=notes, clock=clock)
            for n, split in enumerate(run.splits)
        ]
        driver = Driver(run, engine, transaction)
        parts = driver.run_steps(splits, unfinished=not is_final)
        seen = WatchedSplit.collect(notes)
        if is_final:
            manifest = manifest._replace(parts=indexed(parts, (b for s in seen for b in s.batches)))
        else:
            manifest = finisher.finish(parts, driver.unfinished, directory)

        format = run.plan[0].mappers[0].layout.format
        assert format is not None
        options = varying_options(format.build())
        logs = [Log(taken, request.source, [name], options) for name, taken in logs_of(seen)]
        taken = Ledger(logs, parts=encoding).with_objects(request.source, run.splits)
        taken.write(directory, sum(part.records or 0 for part in manifest.parts or ()))
        manifest.seal(directory)
        transaction.commit()
    return driver.tally
