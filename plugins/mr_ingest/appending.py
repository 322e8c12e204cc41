"""`mr import --append`: add the lines that a dataset lacks, all of them or none."""

import os
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

from mr_ingest.dataset import compatibility
from mr_ingest.dataset.existing import ExistingDataset, local_directory, local_store, opened
from mr_ingest.dataset.lines import remove_last, remove_rejects
from mr_ingest.dataset.revision import Revision
from mr_ingest.logs import ledger
from mr_ingest.logs.ambiguity import AmbiguityPolicy
from mr_ingest.logs.files import LogFiles
from mr_ingest.logs.ledger import Ledger, etag_of
from mr_ingest.logs.matching import LogMatcher
from mr_ingest.logs.resuming import Changes, SpooledSplit, Spools
from mr_ingest.logs.salvage import Salvage
from mr_ingest.request import Request, manifest_of
from mrcore import MRError, UsageError, printable
from mrcore.cli import say
from mrcore.seams import (
    Driver,
    Engine,
    Finisher,
    Part,
    Run,
    Step,
    Tally,
    Transaction,
    foreign_entries,
    refuse_wrong_format,
)


def append(request: Request) -> None:
    refusal = "--append adds to a local dataset; name it with -o DIR"
    outdir = local_directory(request.settings["outdir"], refusal)
    # The lock comes first: what is listed while another run works is stale by its end.
    with local_store().transaction(outdir, lambda: None, say) as transaction, opened(outdir) as old:
        _refuse_foreign(outdir, old)
        importer, taken = request.importer, (old and old.ledger) or Ledger()
        if old and taken.logs:
            importer = compatibility.in_place_of_detection(importer, old.manifest)
            compatibility.refuse_other_format(importer, old)
        # A dataset with no records may never have seen a header.
        names = old.manifest.columns if old and (old.records or taken.pruned) else ()
        with request.prepared(importer, names, force=True) as (run, engine):
            unchanged = _leave_out_taken(run, taken.objects.get(request.source, {}))
            if any(split.is_pipe for split in run.splits):
                raise UsageError("--append reads its logs twice, so it needs files and not a pipe")
            run.check_output()
            addition = _Addition(request, run, transaction, old, bool(names))
            tally = addition.make(engine, unchanged)
    request.report(run, tally)


def _refuse_foreign(outdir: str, old: ExistingDataset | None) -> None:
    if old and not old.ledger:
        raise MRError(f"{outdir} has no record of the logs in it, so lines could be doubled")
    if not old and (foreign := foreign_entries(local_store().entries(outdir), None)):
        raise MRError(
            f"{outdir} holds files that no job wrote ({printable(', '.join(foreign[:3]))}), which"
            " --append never deletes. Choose another directory, or empty this one."
        )


def _leave_out_taken(run: Run, objects: Mapping[str, str]) -> set[str]:
    """Before anything looks into the input, so that these objects are not fetched at all."""
    splits = (split for listed in run.listed for split in listed.splits)
    paths = {s.file.path for s in splits if (tag := etag_of(s)) and tag == objects.get(s.file.path)}
    for listed in run.listed:
        listed.splits[:] = [split for split in listed.splits if split.file.path not in paths]
    return paths


class _Addition:
    def __init__(
        self,
        request: Request,
        run: Run,
        transaction: Transaction,
        old: ExistingDataset | None,
        keeps_names: bool,
    ) -> None:
        self._request, self._run, self._transaction, self._old = request, run, transaction, old
        self._taken, self._layout = (old and old.ledger) or Ledger(), run.plan[0].mappers[0].layout
        self._manifest = manifest_of(run, announces=not keeps_names)
        if old and keeps_names:
            self._manifest = old.manifest
        assert self._layout.format is not None
        self._given = compatibility.varying_options(self._layout.format.build())
        self._stored = compatibility.varying_options(
            compatibility.as_stored(self._layout.format.importer, self._manifest)
        )
        self._encoding, self._field = compatibility.storage_of(run, self._manifest, old)
        finisher = Finisher(run, self._manifest, self._encoding, self._field)
        if old and keeps_names and self._field:
            compatibility.refuse_other_partitions(
                finisher, tempfile.mkdtemp(dir=transaction.scratch), old
            )

    def make(self, engine: Engine, unchanged: set[str]) -> Tally:
        run, old, scratch = self._run, self._old, self._transaction.scratch
        spools = Spools(self._layout, self._stored, local_store(), scratch)
        policy = AmbiguityPolicy(say, os.path.join(str(run.outdir), ledger.NAME))
        options, salvage = cache(self._options_for_new_logs), Salvage(self._request.salvage)
        matcher = LogMatcher(self._taken.logs, self._request.source, options, spools, policy)
        matcher.take(LogFiles(self._layout, scratch, salvage).among(run.splits), unchanged)
        for warning in salvage.warnings():
            run.reporter.warn(warning)
        taken = self._taken._replace(logs=matcher.logs, parts=self._encoding)
        taken = taken.with_objects(self._request.source, run.splits)
        if old and old.is_listed and taken == self._taken and old.repacked == taken.checked:
            return Tally()

        splits, driver = list(spools.splits.values()), Driver(run, engine, self._transaction)
        self._refuse_unrecorded(splits)

        def check_format(step: Step, tally: Tally) -> None:
            open_lines = sum(split.changes().open_lines for split in splits)
            refuse_wrong_format(step, tally, matcher.earlier_lines + open_lines)

        parts = driver.run_steps(splits, check_format, unfinished=True) if splits else []
        revision = Revision(run, self._transaction, self._manifest, old)
        self._take_back(revision, [split.changes() for split in splits], parts, driver.unfinished)
        revision.add(parts, driver.unfinished, self._encoding, self._field)
        revision.commit(taken, self._encoding)
        return driver.tally

    def _options_for_new_logs(self) -> dict[str, Any]:
        has_source = any(log.source == self._request.source for log in self._taken.logs)
        follows = compatibility.AFTER in self._given and self._given == self._stored and has_source
        if follows and self._old and self._old.records:
            return {**self._given, compatibility.AFTER: self._old.latest_time()}
        return self._given

    def _refuse_unrecorded(self, splits: Sequence[SpooledSplit]) -> None:
        """Where hidden columns are lacking, the dataset's own options hold for every record."""
        if self._old and self._given != self._stored:
            for split in splits:
                names = split.fresh_names(self._layout)
                if {name for name in names if name.startswith("_mr_")} - {*self._layout.hidden}:
                    raise compatibility.unrecorded(self._stored, self._old)

    def _take_back(
        self, revision: Revision, changes: Sequence[Changes], parts: Sequence[Part], source: str
    ) -> None:
        """Remove the records and rejects that new lines have made longer."""
        # Hidden columns may follow from a file's date, which has changed since.
        visible = partial(_first_fields, len(self._layout.hidden))
        unwanted = Counter(visible(record) for each in changes for record in each.records)
        revision.remove_records(unwanted, visible)
        remove_rejects(revision.rejects, (r for each in changes for r in each.rejects))
        if unwanted and self._taken.pruned:
            lines = (visible(line) for each in changes for line in each.successors)
            pruned = Counter(line for line in lines if line.startswith(tuple(unwanted)))
            for part in parts:
                remove_last(os.path.join(source, part.name), pruned, visible)


def _first_fields(hidden: int, record: bytes) -> bytes:
    return record.rsplit(b"\t", hidden)[0]
