"""`mr import --append`: add the lines that a dataset lacks, all of them or none."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from mr_ingest.dataset import compatibility
from mr_ingest.dataset.commit import Place, commit, local_store, updating, with_retries
from mr_ingest.dataset.existing import ExistingDataset, opened
from mr_ingest.dataset.revision import Revision, part_writer, revise
from mr_ingest.importing import Request, manifest_of, reported
from mr_ingest.logs import ledger
from mr_ingest.logs.ambiguity import AmbiguityPolicy
from mr_ingest.logs.files import LogFiles
from mr_ingest.logs.ledger import Ledger, etag_of, record_checksum
from mr_ingest.logs.matching import LogMatcher
from mr_ingest.logs.resuming import Changes, SpooledSplit, Spools
from mr_ingest.logs.salvage import Salvage
from mrcore import MRError, Result, UsageError, printable
from mrcore.model import true_text
from mrcore.seams import (
    Driver,
    Engine,
    Run,
    Step,
    Tally,
    Transaction,
    foreign_entries,
    refuse_wrong_format,
)
from mrcore.storage.guards import without_uploads


def append(request: Request) -> Result:
    """Parse the lines that the output lacks, and add their records to it."""
    if not request.settings["outdir"]:
        raise UsageError("--append adds to a dataset; name it with -o DIR")
    place = Place.of(request.settings["outdir"], request.settings["hadoop_options"])
    return with_retries(place, lambda: _append_once(request, place))


def _append_once(request: Request, place: Place) -> Result:
    # The lock comes first: what is listed while another run works is stale by its end.
    with updating(place) as transaction, opened(place) as old:
        _refuse_foreign(place, old)
        importer = request.importer
        taken = old.ledger if old and old.ledger else Ledger()
        if old and taken.logs:
            importer = compatibility.in_place_of_detection(importer, old.manifest)
            compatibility.refuse_other_format(importer, old)
        # A dataset with no records may never have seen a header.
        names = old.manifest.columns if old and (old.records or taken.pruned) else ()
        with request.prepared(importer, names, force=True) as (run, engine):
            unchanged = _leave_out_unchanged(run, taken.objects.get(request.source, {}))
            if any(split.is_pipe for split in run.splits):
                raise UsageError("--append reads its logs twice, so it needs files and not a pipe")
            run.check_output()
            appender = _Appender(request, run, transaction, old, taken, keeps_names=bool(names))
            tally = appender.append(place, engine, unchanged)
    return reported(run, tally)


def _refuse_foreign(place: Place, old: ExistingDataset | None) -> None:
    """Raise an error unless the directory is empty, or is a dataset that has a ledger."""
    store, outdir = place
    if old and not old.ledger:
        raise MRError(
            f"{outdir} has no record of the logs in it, so lines could be doubled. Import into a"
            " new directory."
        )
    foreign = (
        [] if old else without_uploads(store, outdir, foreign_entries(store.entries(outdir), None))
    )
    if foreign and ledger.NAME in foreign:
        raise MRError(
            f"{outdir} has lost its _schema.json. Restore it, or run `mr repair {outdir}`."
        )
    if foreign:
        raise MRError(
            f"{outdir} holds files that no job wrote ({printable(', '.join(foreign[:3]))}), which"
            " --append never deletes. Choose another directory, or empty this one."
        )


def _leave_out_unchanged(run: Run, etags: Mapping[str, str]) -> set[str]:
    """Take the objects that were imported as they are out of the input, and return their paths.

    This comes before anything looks into the input, so that they are not fetched at all.
    """
    paths = set()
    for listed in run.listed:
        for split in listed.splits:
            if split.file.path in etags and etag_of(split) == etags[split.file.path]:
                paths.add(split.file.path)
        listed.splits[:] = [split for split in listed.splits if split.file.path not in paths]
    return paths


class _Appender:
    """Carries out one append. With `keeps_names`, the dataset's manifest fixes the fields."""

    def __init__(
        self,
        request: Request,
        run: Run,
        transaction: Transaction,
        old: ExistingDataset | None,
        taken: Ledger,
        keeps_names: bool,
    ) -> None:
        self._request = request
        self._run = run
        self._transaction = transaction
        self._old = old
        self._taken = taken
        self._layout = run.plan[0].mappers[0].layout

        manifest = manifest_of(run, announces=not keeps_names)
        if old and keeps_names:
            manifest = old.manifest
        self._encoding, partition_by = compatibility.storage_of(run, old)
        self._writer = part_writer(run, manifest, self._encoding, partition_by)
        self._manifest = self._writer.manifest
        if old and keeps_names:
            compatibility.refuse_other_partitions(self._manifest, old)

        # The importer's varying options, as this run and as the dataset have them.
        format = self._layout.format
        assert format is not None
        self._given = compatibility.varying_options(format.build())
        self._stored = compatibility.varying_options(
            compatibility.as_stored(format.importer, manifest)
        )

    def append(self, place: Place, engine: Engine, unchanged: set[str]) -> Tally:
        """Find the new lines, parse them in tasks, and commit the parts that those write."""
        run, old = self._run, self._old
        matcher, splits = self._spool_new_lines(place.directory, unchanged)
        taken = self._taken._replace(
            logs=matcher.logs, parts=self._encoding, checked=old.repacked if old else {}
        )
        taken = taken.with_objects(self._request.source, run.splits)
        if old and old.is_listed and taken == self._taken:
            return Tally()
        self._refuse_unrecorded(splits)

        def check_format(step: Step, tally: Tally) -> None:
            open_lines = sum(split.changes().open_lines for split in splits)
            refuse_wrong_format(step, tally, matcher.earlier_lines + open_lines)

        revision = revise(run, self._transaction, self._manifest, self._encoding, old)
        driver = Driver(run, engine, self._transaction)
        added = []
        if splits:
            revision.reserve_directories()
            added = revision.add(driver.write_dataset(splits, self._writer, check_format))
        self._refuse_doubling(place.directory, revision.records_of(added))
        changes = [split.changes() for split in splits]
        self._remove_superseded(revision, changes, added)
        revision.merge_small_parts()

        rejects = [reject for each in changes for reject in each.rejects]
        change = revision.finish(taken)._replace(withdrawn_rejects=rejects)
        commit(self._transaction, place, old.manifest if old else None, change)
        return driver.tally

    def _spool_new_lines(
        self, outdir: str, unchanged: set[str]
    ) -> tuple[LogMatcher, list[SpooledSplit]]:
        """Match the run's files to the dataset's logs, and copy out the lines that are new."""
        scratch = self._transaction.scratch
        spools = Spools(self._layout, self._stored, local_store(), scratch)
        policy = AmbiguityPolicy(os.path.join(outdir, ledger.NAME))
        salvage = Salvage(self._request.salvage)
        options = cache(self._options_for_new_logs)
        matcher = LogMatcher(self._taken.logs, self._request.source, options, spools, policy)
        files = LogFiles(self._layout, scratch, salvage).among(self._run.splits)
        with self._run.reporter.working():
            matcher.take(files, unchanged)
        for warning in salvage.warnings():
            self._run.reporter.warn(warning)
        return matcher, list(spools.splits.values())

    def _options_for_new_logs(self) -> dict[str, Any]:
        """Return a new log's varying options, with the time that it follows if those can say it."""
        has_source = any(log.source == self._request.source for log in self._taken.logs)
        follows = compatibility.AFTER in self._given and self._given == self._stored and has_source
        if follows and self._old and self._old.records:
            return {**self._given, compatibility.AFTER: self._old.latest_time()}
        return self._given

    def _refuse_unrecorded(self, splits: Sequence[SpooledSplit]) -> None:
        """Refuse other varying options if the dataset lacks the hidden columns to record them."""
        if self._old and self._given != self._stored:
            for split in splits:
                names = split.fresh_names(self._layout)
                if {name for name in names if name.startswith("_mr_")} - {*self._layout.hidden}:
                    raise compatibility.unrecorded(self._stored, self._old)

    def _refuse_doubling(self, outdir: str, records: Iterable[bytes]) -> None:
        """Refuse new records if they are those of a part that `mr repair` found and listed."""
        known = set(self._taken.unaccounted)
        if known and any(record_checksum(self._visible(record)) in known for record in records):
            raise MRError(
                f"{outdir} already has records of these logs, in a part that `mr repair` listed,"
                " so they would be doubled. Leave those logs out, or import into a new directory."
            )

    def _remove_superseded(
        self, revision: Revision, changes: Sequence[Changes], added: Sequence[str]
    ) -> None:
        """Remove the stored records that new lines have made longer."""
        visible = self._visible
        unwanted = Counter(visible(record) for each in changes for record in each.records)
        revision.remove_records(self._old.newest_first() if self._old else (), unwanted, visible)
        # Those that no part had were pruned, and must not come back in their longer form.
        if unwanted and self._taken.pruned:
            lines = (visible(line) for each in changes for line in each.successors)
            pruned = Counter(line for line in lines if line.startswith(tuple(unwanted)))
            revision.remove_records(added, pruned, visible)

    def _visible(self, record: bytes) -> bytes:
        """Return a record less its hidden columns, which may follow from a file's changing date.

        It is escaped, since an older release stored it so.
        """
        return true_text.escaped_block(record.rsplit(b"\t", len(self._layout.hidden))[0])
