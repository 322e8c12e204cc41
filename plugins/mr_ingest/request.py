"""What `mr import` was asked to do, and what importing and appending have in common."""

import contextlib
import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from mr_ingest.dataset.compatibility import AFTER
from mr_ingest.dataset.existing import CopyAll
from mrcore import Importer, Job, Result, UsageError, printable
from mrcore.cli import prepared, report, say
from mrcore.seams import Clock, Engine, Manifest, Run, Tally, to_schema


class Request(NamedTuple):
    importer: Importer
    paths: Sequence[str]
    source: str
    salvage: bool
    # Those of `Job.run`.
    settings: dict[str, Any]

    def prepared(
        self, importer: Importer, names: Sequence[str] = (), **more: Any
    ) -> contextlib.AbstractContextManager[tuple[Run, Engine]]:
        """A map-only job on this machine. `names` fixes the fields."""
        mapper = CopyAll(with_hidden=bool(self.settings["outdir"]))
        job = Job(mapper=mapper, indir=self.paths, format=importer)
        return prepared(job, names, **{**self.settings, **more})

    def report(self, run: Run, tally: Tally) -> None:
        result = Result(run.plan, tally, time.monotonic() - run.started, run.outdir)
        left_out = result.records_in - result.records_out - result.bad_records
        if run.outdir and run.conditions and left_out:
            say(
                f"note: records outside the time range were left out ({left_out:,}). Their lines"
                " count as taken, so no --append will add them."
            )
        report(result)


def manifest_of(run: Run, announces: bool) -> Manifest:
    (step,) = run.plan
    for split in run.splits:
        if not step.mappers[split.source].layout.format:
            raise UsageError(f"{os.path.dirname(split.file.path)} is a dataset already, not a log")
    layout = step.mappers[0].layout
    assert layout.format is not None
    if layout.names and announces and not layout.format.build().field_names(iter(())):
        # A first row that only looks like a header is then seen.
        say(f"fields: {printable(', '.join(layout.names), 400)}")
    schema = to_schema(layout.format, run.registry)
    if schema["options"].get(AFTER) == 0:
        del schema["options"][AFTER]
    manifest = Manifest(step.emits, schema)
    if layout.names:
        Clock(run, manifest)  # It refuses a wrong --time-field, before any work.
    return manifest
